/* The handler and other threads look at a thread's timers without its lock. These tests look too, after every
 * instruction of a change, which a traced child makes in shared memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "agent/sampler/timers.h"

enum {
    FEWEST_STEPS = 10
};

static struct timers *timers;
static int disowned_signals, foreign_ticks;

static _Noreturn void be_stepped_through(void (*change)(void))
{
    /* Timer 0 is the host's, so that a cleared id shows. */
    timer_t hosts;
    if (signal(SIGPROF, SIG_IGN) == SIG_ERR || ptrace(PTRACE_TRACEME, 0, 0L, 0L) != 0 ||
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &hosts) != 0 ||
        !timers_init(timers, gettid()))
        _exit(1);
    timers->perf_was_used = true;
    (void)raise(SIGSTOP);
    change();
    _exit(0);
}

static void step_through(void (*change)(void))
{
    timers = mmap(NULL, sizeof *timers, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child)
        be_stepped_through(change);
    int status, steps = 0;
    disowned_signals = foreign_ticks = 0;
    for (int own_tick = 0; waitpid(child, &status, 0) == child && WIFSTOPPED(status); steps++) {
        own_tick = steps ? own_tick : timers->tick;
        disowned_signals += !timers_sent_perf_signal(timers, &(siginfo_t){.si_code = POLL_IN});
        foreign_ticks += timers->tick != own_tick && timers->tick != -1;
        ptrace(PTRACE_SINGLESTEP, child, 0L, 0L);
    }
    munmap(timers, sizeof *timers);
    assert_int_equal(status, 0);
    assert_true(steps > FEWEST_STEPS);
}

static void start_and_stop(void)
{
    timers_start(timers, MILLISECOND, false);
    timers_slow_down(timers);
    timers_stop(timers, false);
}

static void pass_to_a_new_thread(void)
{
    timers_deinit(timers);
    /* No thread has this id, so the tick gets no new id that would look foreign. */
    if (timers_init(timers, -1))
        _exit(1);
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
        cmocka_unit_test(a_perf_signal_is_recognised_at_every_instruction),
        cmocka_unit_test(a_poke_never_finds_the_id_of_another_timer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
