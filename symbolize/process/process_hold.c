#include "symbolize/process/process_hold.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbolize/process/guardian.h"
#include "symbolize/process/thread_stop.h"
#include "symbolize/process/trace_refusal.h"

#define STOP_PATIENCE (200 * MILLISECOND)
enum {
    WATCH_MILLISECONDS = 5
};

/* What the guardian sends: this, followed by the threads; and at the end a hold_outcome. */
struct hold_header {
    int error;
    pid_t refused_thread;
    size_t count;
};

struct hold_outcome {
    bool was_still, guardian_lingers;
    uint64_t nanoseconds;
};

struct holder {
    pid_t pid;
    enum hold_manner manner;
    struct thread_stopper stopper;
    ARRAY(struct held_thread) threads;
    struct hold_header header;
};

/* Records where the thread is sleeping. Returns false if it is not asleep. */
static bool note_sleeper(pid_t pid, struct held_thread *thread)
{
    struct thread_status status = {.pid = pid, .tid = thread->tid, .times_file = -1, .position_file = -1};
    struct thread_times times = {0};
    struct thread_position position;
    thread_status_times(&status, &times);
    if (thread_status_position(&status, &position) != THREAD_BLOCKED)
        return false;
    thread->state = HELD_ASLEEP;
    thread->turns = times.turns;
    thread->call = position.call;
    register_set(&thread->registers, REGISTER_PC, position.pc);
    register_set(&thread->registers, REGISTER_SP, position.sp);
    return true;
}

static bool has_slept_on(pid_t pid, const struct held_thread *thread)
{
    struct held_thread now = {.tid = thread->tid};
    return note_sleeper(pid, &now) && now.turns == thread->turns &&
           memcmp(&now.call, &thread->call, sizeof now.call) == 0;
}

static void request_stop(struct holder *holder, pid_t tid)
{
    struct held_thread thread = {.tid = tid, .state = NOT_HELD, .call.number = -1};
    struct thread_status status = {.pid = holder->pid, .tid = tid};
    struct thread_stat stat;
    if (!thread_status_stat(&status, &stat) || stat.state == 'Z' || stat.is_kernel_worker)
        return;
    thread.state_letter = stat.state;
    /* An uninterruptible sleep would only keep the others waiting. */
    bool is_left_asleep = note_sleeper(holder->pid, &thread) && holder->manner == HOLD_GENTLY &&
                          (thread.state_letter == 'D' || !system_call_resumes_exactly(&thread.call));
    if (!is_left_asleep) {
        int error = thread_stop_request(&holder->stopper, &status);
        if (error && error != ESRCH)
            holder->header = (struct hold_header){.error = error, .refused_thread = tid};
        if (error)
            return;
        thread.state = NOT_HELD;
        thread.registers.known = 0;
    }
    *ARRAY_PUSH(holder->threads) = thread;
}

static void await_stops(struct holder *holder, size_t first, uint64_t deadline)
{
    for (size_t i = first; i < holder->threads.count; i++) {
        struct held_thread *thread = &holder->threads.items[i];
        struct thread_stop stop;
        if (thread->state == HELD_ASLEEP)
            continue;
        int error = thread_stop_wait(&holder->stopper, thread->tid, deadline, &stop);
        if (!error) {
            thread->state = HELD_STOPPED;
            thread->registers = stop.registers;
        } else if (error == ETIMEDOUT) {
            note_sleeper(holder->pid, thread);
        } else if (error == ESRCH) {
            memmove(thread, thread + 1, (--holder->threads.count - i--) * sizeof *thread);
        } else {
            holder->header = (struct hold_header){.error = error, .refused_thread = thread->tid};
        }
    }
}

static bool is_listed(const struct holder *holder, pid_t tid)
{
    for (size_t i = 0; i < holder->threads.count; i++)
        if (holder->threads.items[i].tid == tid)
            return true;
    return false;
}

/* A running thread may start another, so reread the list until it has no new threads. */
static void stop_threads(struct holder *holder, pid_t only)
{
    uint64_t deadline = monotonic_now() + STOP_PATIENCE;
    size_t known;
    do {
        known = holder->threads.count;
        pid_list tids = process_threads(holder->pid);
        for (size_t i = 0; i < tids.count && !holder->header.error; i++)
            if ((!only || tids.items[i] == only) && !is_listed(holder, tids.items[i]))
                request_stop(holder, tids.items[i]);
        free(tids.items);
        await_stops(holder, known, deadline);
    } while (!only && holder->threads.count > known && !holder->header.error && monotonic_now() < deadline);
    if (!holder->header.error && !holder->threads.count)
        holder->header = (struct hold_header){.error = ESRCH, .refused_thread = holder->pid};
    holder->header.count = holder->header.error ? 0 : holder->threads.count;
}

/* Sends as much as the socket accepts without blocking. Returns whether the parent ended the hold
 * before the deadline. */
static bool serve(int link, const char *message, size_t size, uint64_t deadline, size_t *sent)
{
    while (monotonic_now() < deadline && !guardian_parent_is_suspended()) {
        ssize_t part =
            *sent < size ? send(link, message + *sent, size - *sent, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
        *sent += part > 0 ? (size_t)part : 0;
        struct pollfd event = {.fd = link, .events = *sent < size ? POLLIN | POLLOUT : POLLIN};
        if (poll(&event, 1, WATCH_MILLISECONDS) > 0 && event.revents & ~POLLOUT)
            return true;
    }
    return false;
}

__attribute__((noreturn)) static void guard(struct holder *holder, int link, pid_t only, uint64_t longest)
{
    uint64_t start = monotonic_now();
    stop_threads(holder, only);
    size_t list_size = holder->header.count * sizeof *holder->threads.items;
    size_t size = sizeof holder->header + list_size;
    size_t sent = 0;
    char *message = allocate(size, 1);
    memcpy(message, &holder->header, sizeof holder->header);
    if (list_size)
        memcpy(message + sizeof holder->header, holder->threads.items, list_size);

    struct hold_outcome outcome = {0};
    outcome.was_still = !holder->header.error && serve(link, message, size, monotonic_now() + longest, &sent);
    for (size_t i = 0; i < holder->threads.count; i++) {
        const struct held_thread *thread = &holder->threads.items[i];
        if (thread->state == HELD_ASLEEP && !has_slept_on(holder->pid, thread))
            outcome.was_still = false;
    }
    for (size_t i = 0; i < holder->threads.count; i++)
        thread_stop_release(&holder->stopper, holder->threads.items[i].tid);
    outcome.nanoseconds = monotonic_now() - start;
    outcome.guardian_lingers = thread_stopper_tend(&holder->stopper);
    if (sent < size) {
        thread_stopper_deinit(&holder->stopper);
        send(link, message + sent, size - sent, MSG_NOSIGNAL);
    }
    send(link, &outcome, sizeof outcome, MSG_NOSIGNAL);
    thread_stopper_deinit(&holder->stopper);
    _exit(0);
}

static bool receive(int link, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t part = recv(link, (char *)out + done, size - done, 0);
        if (part <= 0 && !(part < 0 && errno == EINTR))
            return false;
        done += part > 0 ? (size_t)part : 0;
    }
    return true;
}

bool process_hold_begin(struct process_hold *hold, pid_t pid, pid_t tid, enum hold_manner manner,
                        uint64_t longest, char **refusal)
{
    *hold = (struct process_hold){0};
    hold->guardian = guardian_start(&hold->link);
    if (hold->guardian == 0)
        guard(&(struct holder){.pid = pid, .manner = manner}, hold->link, tid, longest);
    if (hold->guardian < 0) {
        *refusal =
            format_text("cannot start a process to stop %d: %s; check 'ulimit -u'", pid, strerror(errno));
        return false;
    }
    struct hold_header header = {.error = EPIPE, .refused_thread = pid};
    if (receive(hold->link, &header, sizeof header) && !header.error) {
        hold->threads.items = allocate(header.count, sizeof *hold->threads.items);
        hold->threads.count = hold->threads.capacity = header.count;
        if (receive(hold->link, hold->threads.items, header.count * sizeof *hold->threads.items))
            return true;
        header = (struct hold_header){.error = EPIPE, .refused_thread = pid};
    }
    process_hold_end(hold);
    free(hold->threads.items);
    *hold = (struct process_hold){0};
    *refusal = trace_refusal_text(header.refused_thread, header.error);
    return false;
}

bool process_hold_end(struct process_hold *hold)
{
    struct hold_outcome outcome = {0};
    shutdown(hold->link, SHUT_WR);
    receive(hold->link, &outcome, sizeof outcome);
    close(hold->link);
    if (!outcome.guardian_lingers)
        waitpid(hold->guardian, NULL, 0);
    hold->nanoseconds = outcome.nanoseconds;
    return outcome.was_still;
}
