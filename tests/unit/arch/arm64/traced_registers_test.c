#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolize/process/arch/traced_registers.h"

static int events;
static long left_in_x0;
static pid_t child;

static long handle(void)
{
    return left_in_x0;
}

static void start_waiting_child(int handler_flags)
{
    static char signal_stack[65536];
    child = fork();
    if (!child) {
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
        sighandler_t handler = (sighandler_t)(void (*)(void))handle;
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = handler_flags}, NULL);
        epoll_wait(events, &(struct epoll_event){0}, 1, -1);
        _exit(0);
    }
    struct thread_status status = {.pid = child, .tid = child, .position_file = -1};
    struct thread_position position;
    while (thread_status_position(&status, &position) != THREAD_BLOCKED ||
           position.call.number != SYS_epoll_pwait)
        usleep(1000);
    assert_int_equal(ptrace(PTRACE_SEIZE, child, 0L, 0L), 0);
}

static void go_to_next_stop(enum __ptrace_request request, long signal)
{
    assert_int_equal(ptrace(request, child, 0L, signal), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void stop_on_return_from_handler(void)
{
    kill(child, SIGUSR1);
    assert_int_equal(waitpid(child, NULL, 0), child);
    go_to_next_stop(PTRACE_SYSCALL, SIGUSR1);
    assert_int_equal(ptrace(PTRACE_INTERRUPT, child, 0L, 0L), 0);
    go_to_next_stop(PTRACE_CONT, 0);
}

/* Returns the first argument, or -1 if the call must be left alone. */
static int64_t argument_of_failed_wait(void)
{
    struct traced_registers registers;
    assert_true(traced_registers_read(child, &registers));
    struct system_call call = traced_call(&registers);
    assert_int_equal(call.number, SYS_epoll_pwait);
    assert_int_equal(traced_result(&registers), -EINTR);
    bool is_complete = traced_call_complete(child, &registers, &call);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_complete ? (int64_t)call.arguments[0] : -1;
}

static void argument_that_the_result_replaced_is_recovered(void **state)
{
    (void)state;
    start_waiting_child(0);
    go_to_next_stop(PTRACE_INTERRUPT, 0);
    assert_int_equal(argument_of_failed_wait(), events);
}

static void failure_from_a_handler_is_left_alone_even_if_the_argument_fits(void **state)
{
    (void)state;
    left_in_x0 = events;
    start_waiting_child(0);
    stop_on_return_from_handler();
    assert_int_equal(argument_of_failed_wait(), -1);
}

static void failure_from_a_handler_on_a_signal_stack_is_left_alone(void **state)
{
    (void)state;
    left_in_x0 = STDOUT_FILENO;
    start_waiting_child(SA_ONSTACK);
    stop_on_return_from_handler();
    assert_int_equal(argument_of_failed_wait(), -1);
}

int main(void)
{
    events = epoll_create1(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(argument_that_the_result_replaced_is_recovered),
        cmocka_unit_test(failure_from_a_handler_is_left_alone_even_if_the_argument_fits),
        cmocka_unit_test(failure_from_a_handler_on_a_signal_stack_is_left_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
