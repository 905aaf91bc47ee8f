/* The handler and other threads look at a thread's timers without its lock. The processor's trap flag lets
 * these tests look too, after every instruction of a change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <ucontext.h>
#include <unistd.h>

#include <cmocka.h>

#include "agent/sampler/timers.h"

enum {
    TRAP_FLAG = 0x100,
    FEWEST_STEPS = 10
};

static struct timers timers;
static int own_tick;
static volatile sig_atomic_t steps, disowned_signals, foreign_ticks;

static void look(int number)
{
    (void)number;
    steps++;
    disowned_signals += !timers_sent_perf_signal(&timers, &(siginfo_t){.si_code = POLL_IN});
    foreign_ticks += timers.tick != own_tick && timers.tick != -1;
}

static void toggle_stepping(int number, siginfo_t *signal, void *context)
{
    (void)number;
    (void)signal;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] ^= TRAP_FLAG;
}

static void step_through(void (*change)(void))
{
    steps = disowned_signals = foreign_ticks = 0;
    assert_int_equal(raise(SIGUSR1), 0);
    change();
    assert_int_equal(raise(SIGUSR1), 0);
    assert_true(steps > FEWEST_STEPS);
}

static int set_up(void **state)
{
    (void)state;
    /* Timer 0 is the host's, so that a cleared id shows. */
    timer_t hosts;
    if (timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &hosts) != 0 ||
        !timers_init(&timers, gettid()))
        return -1;
    own_tick = timers.tick;
    timers.perf_was_used = true;
    return sigaction(SIGPROF, &(struct sigaction){.sa_handler = SIG_IGN}, NULL) |
           sigaction(SIGTRAP, &(struct sigaction){.sa_handler = look}, NULL) |
           sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = toggle_stepping, .sa_flags = SA_SIGINFO},
                     NULL);
}

static int tear_down(void **state)
{
    (void)state;
    timers_deinit(&timers);
    return 0;
}

static void start_and_stop(void)
{
    timers_start(&timers, MILLISECOND, false);
    timers_slow_down(&timers);
    timers_stop(&timers, false);
}

static void pass_to_a_new_thread(void)
{
    timers_deinit(&timers);
    /* No thread has this id, so the tick gets no new id that would look foreign. */
    assert_false(timers_init(&timers, -1));
}

/* One that is taken for the host's has the default action, and ends the process. */
static void a_perf_signal_is_recognised_at_every_instruction(void **state)
{
    (void)state;
    step_through(start_and_stop);
    assert_int_equal(disowned_signals, 0);
}

static void a_poke_never_finds_the_id_of_another_timer(void **state)
{
    (void)state;
    step_through(start_and_stop);
    assert_int_equal(foreign_ticks, 0);
    step_through(pass_to_a_new_thread);
    assert_int_equal(foreign_ticks, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_perf_signal_is_recognised_at_every_instruction, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_poke_never_finds_the_id_of_another_timer, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
