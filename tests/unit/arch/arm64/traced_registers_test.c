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

#include "symbolize/process/arch/arm64/lost_argument.h"

static int events;
static pid_t child;
static const struct system_call not_seen = {.number = -1};
static struct thread_position position;

static void handle(int number)
{
    (void)number;
}

static void wait_through_libc(void)
{
    epoll_wait(events, &(struct epoll_event){0}, 1, -1);
}

/* As musl and later glibcs do, syscall() keeps no copy of the argument. */
static void wait_without_copy(void)
{
    syscall(SYS_epoll_pwait, events, &(struct epoll_event){0}, 1, -1, NULL, 0);
}

static void start_child(void (*wait_for_ever)(void), bool has_other_epoll)
{
    child = fork();
    if (!child) {
        if (has_other_epoll)
            epoll_create1(0);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
        wait_for_ever();
        _exit(0);
    }
    struct thread_status status = {.pid = child, .tid = child, .position_file = -1};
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
static int64_t argument_of_failed_wait(const struct system_call *seen)
{
    struct traced_registers registers;
    assert_true(traced_registers_read(child, &registers));
    struct system_call call = traced_call(&registers);
    assert_int_equal(call.number, SYS_epoll_pwait);
    assert_int_equal(traced_result(&registers), -EINTR);
    bool is_complete = traced_call_complete(child, &registers, seen, &call);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_complete ? (int64_t)call.arguments[0] : -1;
}

static int64_t argument_after_stop(void (*wait_for_ever)(void), bool has_other_epoll,
                                   const struct system_call *seen)
{
    start_child(wait_for_ever, has_other_epoll);
    go_to_next_stop(PTRACE_INTERRUPT, 0);
    return argument_of_failed_wait(seen);
}

static void argument_that_the_result_replaced_is_found_in_each_way(void **state)
{
    (void)state;
    assert_int_equal(argument_after_stop(wait_through_libc, true, &not_seen), events);
    assert_int_equal(argument_after_stop(wait_without_copy, true, &position.call), events);
    assert_int_equal(argument_after_stop(wait_without_copy, false, &not_seen), events);
}

static void argument_is_never_guessed(void **state)
{
    (void)state;
    assert_int_equal(argument_after_stop(wait_without_copy, true, &not_seen), -1);
    const struct system_call transfer = {SYS_write, {1, 2, 3}};
    assert_false(argument_from_sleep(&transfer, &transfer, &(uint64_t){0}));
}

static void failure_from_a_real_signal_is_left_alone(void **state)
{
    (void)state;
    start_child(wait_through_libc, false);
    stop_on_return_from_handler();
    assert_int_equal(argument_of_failed_wait(&position.call), -1);
}

int main(void)
{
    events = epoll_create1(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(argument_that_the_result_replaced_is_found_in_each_way),
        cmocka_unit_test(argument_is_never_guessed),
        cmocka_unit_test(failure_from_a_real_signal_is_left_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
