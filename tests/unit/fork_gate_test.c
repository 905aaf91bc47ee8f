#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>

#include "agent/sampler/fork_gate.h"

static volatile sig_atomic_t signals_handled;

static void count_signal(int number)
{
    (void)number;
    signals_handled++;
}

static void no_handler_that_might_fork_runs_while_forks_are_held_off(void **state)
{
    (void)state;
    uint64_t mask = 0;
    assert_int_equal(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
    assert_true(fork_gate_enter(&mask));
    assert_int_equal(raise(SIGUSR2), 0);
    assert_int_equal(signals_handled, 0);
    fork_gate_leave(mask);
    assert_int_equal(signals_handled, 1);
}

static void nobody_enters_during_a_fork(void **state)
{
    (void)state;
    uint64_t mask = 0;
    fork_gate_close();
    assert_false(fork_gate_enter(&mask));
    fork_gate_open();
    assert_true(fork_gate_enter(&mask));
    fork_gate_leave(mask);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_handler_that_might_fork_runs_while_forks_are_held_off),
        cmocka_unit_test(nobody_enters_during_a_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
