#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/clock.h"
#include "symbolize/process/process_hold.h"
#include "symbolize/process/trace_refusal.h"

enum {
    TRANSFER = 3 << 20
};
static int ends[2];
static uint8_t bytes[TRANSFER];

static void await_state(pid_t pid, char state)
{
    while (thread_status_state(&(struct thread_status){.pid = pid, .tid = pid}) != state)
        usleep(1000);
}

/* Returns when the child sleeps. */
static pid_t start(bool (*succeeds)(void))
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    for (size_t i = 0; i < TRANSFER; i++)
        bytes[i] = (uint8_t)(i % 251);
    pid_t child = fork();
    if (!child)
        _exit(!succeeds());
    close(ends[1]);
    await_state(child, 'S');
    return child;
}

static void assert_succeeds(pid_t child)
{
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    close(ends[0]);
}

static enum hold_state hold_once(pid_t pid, enum hold_manner manner)
{
    struct process_hold hold;
    char *refusal = NULL;
    assert_true(process_hold_begin(&hold, pid, 0, manner, 60 * SECOND, &refusal));
    assert_int_equal(hold.threads.count, 1);
    assert_true(register_known(&hold.threads.items[0].registers, REGISTER_PC));
    enum hold_state state = hold.threads.items[0].state;
    assert_true(process_hold_end(&hold));
    free(hold.threads.items);
    return state;
}

static bool waits_for_event(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int events = epoll_create1(0);
    epoll_ctl(events, EPOLL_CTL_ADD, ends[1], &event);
    return epoll_wait(events, &event, 1, 100000) == 1;
}

static void wait_with_timeout_is_left_asleep_or_restarted(void **state)
{
    (void)state;
    pid_t child = start(waits_for_event);
    assert_int_equal(hold_once(child, HOLD_GENTLY), HELD_ASLEEP);
    assert_int_equal(hold_once(child, HOLD_FIRMLY), HELD_STOPPED);
    assert_int_equal(write(ends[0], "", 1), 1);
    assert_succeeds(child);
}

static bool writes(void)
{
    return write(ends[1], bytes, TRANSFER) == TRANSFER;
}

static bool writes_list(void)
{
    struct iovec list[] = {{bytes, 7}, {bytes + 7, 1 << 20}, {bytes + 7 + (1 << 20), (2 << 20) - 7}};
    return writev(ends[1], list, 3) == TRANSFER;
}

static void interrupted_write_is_finished(void **state)
{
    (void)state;
    static uint8_t got[TRANSFER];
    for (int kind = 0; kind < 2; kind++) {
        pid_t child = start(kind ? writes_list : writes);
        assert_int_equal(hold_once(child, HOLD_FIRMLY), HELD_STOPPED);
        kill(child, SIGWINCH);
        assert_int_equal(recv(ends[0], got, TRANSFER, MSG_WAITALL), TRANSFER);
        assert_memory_equal(got, bytes, TRANSFER);
        assert_succeeds(child);
    }
}

static bool receives(void)
{
    char text[5] = "";
    return recv(ends[1], text, 4, MSG_WAITALL) == 4 && strcmp(text, "abcd") == 0;
}

static void interrupted_receive_is_finished(void **state)
{
    (void)state;
    pid_t child = start(receives);
    assert_int_equal(write(ends[0], "ab", 2), 2);
    await_state(child, 'S');
    assert_int_equal(hold_once(child, HOLD_FIRMLY), HELD_STOPPED);
    assert_int_equal(write(ends[0], "cd", 2), 2);
    assert_succeeds(child);
}

static void killed_or_suspended_holder_lets_go(void **state)
{
    (void)state;
    for (int kind = 0; kind < 2; kind++) {
        pid_t child = start(waits_for_event);
        pid_t holder = fork();
        if (!holder) {
            struct process_hold hold;
            char *refusal;
            bool is_held = process_hold_begin(&hold, child, 0, HOLD_FIRMLY, 1000 * SECOND, &refusal);
            (void)raise(kind ? SIGSTOP : SIGKILL);
            _exit(!is_held || process_hold_end(&hold));
        }
        assert_int_equal(waitpid(holder, NULL, WUNTRACED), holder);
        await_state(child, 'S');
        assert_int_equal(write(ends[0], "", 1), 1);
        assert_succeeds(child);
        if (kind) {
            kill(holder, SIGCONT);
            assert_succeeds(holder);
        }
    }
}

static void assert_says(char *text, const char *cause)
{
    assert_non_null(text);
    assert_non_null(strstr(text, cause));
    free(text);
}

static void refusal_names_its_cause(void **state)
{
    (void)state;
    pid_t child = start(receives);
    assert_null(trace_refusal_check(child));
    assert_int_equal(ptrace(PTRACE_SEIZE, child, 0L, 0L), 0);
    assert_says(trace_refusal_check(child), "already traced by process_hold_te");
    assert_int_equal(write(ends[0], "abcd", 4), 4);
    assert_succeeds(child);
    assert_says(trace_refusal_check(child), "no process");

    struct trace_facts facts = {
        .error = EPERM, .own_user = 5, .user = 5, .is_dumpable = true, .yama_scope = 1};
    assert_says(trace_facts_explain(&facts), "ptrace_scope=0");
    facts.user = 6;
    assert_says(trace_facts_explain(&facts), "another user (uid 6): run ljprof with sudo");
    facts.own_user = 0;
    assert_says(trace_facts_explain(&facts), "--cap-add SYS_PTRACE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wait_with_timeout_is_left_asleep_or_restarted),
        cmocka_unit_test(interrupted_write_is_finished),
        cmocka_unit_test(interrupted_receive_is_finished),
        cmocka_unit_test(killed_or_suspended_holder_lets_go),
        cmocka_unit_test(refusal_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
