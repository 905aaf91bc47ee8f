#include "symbolize/process/thread_stop.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "symbolize/process/short_transfer.h"

enum {
    INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80
};

/* Signals that the program ignores could renew a socket's timeout for ever. */
#define LONGEST_RENEWAL (60 * SECOND)

enum trace_phase {
    STOPPING,
    STOPPED,
    /* It finishes a transfer, with registers that are not its own. */
    ENTERING_REST,
    IN_REST,
    /* It makes an interrupted call again, as far as a stop from which the kernel can restart that. */
    ENTERING_AGAIN,
    IN_AGAIN
};

struct traced_thread {
    pid_t tid;
    enum trace_phase phase;
    bool is_wanted;
    bool has_registers;
    int stop; /* as waitid gives it: a signal, with the ptrace event above it */
    struct traced_registers own;
    struct system_call call; /* that it was leaving */
    struct system_call seen; /* that it slept in before the stop */
    bool is_call_complete;
    struct transfer_part part;
    uint64_t last_progress;
};

static struct traced_thread *find(struct thread_stopper *stopper, pid_t tid)
{
    for (size_t i = 0; i < stopper->threads.count; i++)
        if (stopper->threads.items[i].tid == tid)
            return &stopper->threads.items[i];
    return NULL;
}

static void forget(struct thread_stopper *stopper, struct traced_thread *thread)
{
    *thread = stopper->threads.items[--stopper->threads.count];
}

/* The signal that the thread was about to receive. It is lost unless the tracer injects it again. */
static long signal_of(int stop)
{
    return stop < NSIG ? stop : 0;
}

static bool complete_call(struct traced_thread *thread)
{
    if (!thread->is_call_complete)
        thread->is_call_complete =
            traced_call_complete(thread->tid, &thread->own, &thread->seen, &thread->call);
    return thread->is_call_complete;
}

/* In a stop of job control the EINTR is not ours. A descriptor is closed whatever close returns. */
static bool has_interrupted_call(const struct traced_thread *thread)
{
    return thread->call.number >= 0 && thread->call.number != SYS_close &&
           traced_result(&thread->own) == -EINTR &&
           (thread->stop == INTERRUPT_STOP || thread->phase == IN_AGAIN || signal_of(thread->stop));
}

/* It is done as soon as a stop is seen, so that it holds even if we are killed during that. If a real signal
 * has come too, its handler runs and the call still fails with EINTR. */
static void set_to_restart(struct traced_thread *thread)
{
    struct traced_registers registers = thread->own;
    if (traced_kernel_can_restart(thread->tid))
        traced_set_result(&registers, -RESTART_UNLESS_HANDLED);
    else if (complete_call(thread))
        traced_repeat_with(&registers, &thread->call);
    traced_registers_write(thread->tid, &registers);
}

/* Returns 0 if the thread is in a stop, EAGAIN or ESRCH. The stop is left to be reported again: the kernel
 * then delivers its signal even if the tracer dies. */
static int poll_stop(struct traced_thread *thread)
{
    siginfo_t news = {0};
    if (waitid(P_PID, (id_t)thread->tid, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
        return ESRCH;
    if (!news.si_pid)
        return EAGAIN;
    if (news.si_code != CLD_TRAPPED) {
        waitpid(thread->tid, NULL, WNOHANG | __WALL); /* its parent learns of its end only after this */
        return ESRCH;
    }
    thread->stop = news.si_status;
    if (thread->phase == STOPPING) {
        thread->phase = STOPPED;
        thread->has_registers = traced_registers_read(thread->tid, &thread->own);
        thread->call = traced_call(&thread->own);
        thread->is_call_complete = false;
        if (thread->has_registers && has_interrupted_call(thread))
            set_to_restart(thread);
    }
    return 0;
}

/* A traced thread is woken even by signals that the program ignores. */
static bool is_ignored(pid_t tid, long signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    bool by_default = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    return thread_status_number(tid, "SigIgn:", 16) & bit ||
           (by_default && !(thread_status_number(tid, "SigCgt:", 16) & bit));
}

static bool would_run_on(const struct traced_thread *thread)
{
    long signal = signal_of(thread->stop);
    return signal ? is_ignored(thread->tid, signal)
                  : thread->stop == INTERRUPT_STOP || thread->stop == SYSTEM_CALL_STOP;
}

static void repeat_with(struct traced_thread *thread, const struct system_call *call, enum trace_phase phase)
{
    struct traced_registers registers = thread->own;
    traced_repeat_with(&registers, call);
    traced_registers_write(thread->tid, &registers);
    thread->phase = phase;
    ptrace(PTRACE_SYSCALL, thread->tid, 0L, signal_of(thread->stop));
}

static bool start_rest(struct traced_thread *thread)
{
    int64_t done = traced_result(&thread->own);
    if (!transfer_may_be_short(&thread->call, done) || !complete_call(thread) ||
        !short_transfer_rest(thread->tid, &thread->call, (uint64_t)done, &thread->part) ||
        !would_run_on(thread))
        return false;
    if (thread->phase != IN_REST)
        thread->last_progress = monotonic_now();
    repeat_with(thread, &thread->part.call, ENTERING_REST);
    return true;
}

static bool has_signal_pending(pid_t tid)
{
    return (thread_status_number(tid, "SigPnd:", 16) | thread_status_number(tid, "ShdPnd:", 16)) &
           ~thread_status_number(tid, "SigBlk:", 16);
}

/* Returns whether there may be more to transfer. We never interrupt a part, so one that comes out short with
 * no signal has met its timeout. */
static bool count_rest(struct traced_thread *thread)
{
    struct traced_registers registers;
    if (!traced_registers_read(thread->tid, &registers))
        return false;
    int64_t result = traced_result(&registers);
    /* A socket reports these once. If they were dropped, the program's next write would raise SIGPIPE. */
    if (result == -ECONNRESET || result == -ETIMEDOUT)
        traced_set_result(&thread->own, result);
    if (result < 0)
        return result == -RESTART_SYSTEM_CALL || result == -RESTART_UNLESS_HANDLED ||
               (result == -EINTR && monotonic_now() < thread->last_progress + LONGEST_RENEWAL);
    traced_set_result(&thread->own, traced_result(&thread->own) + result);
    thread->last_progress = monotonic_now();
    return (result && (!thread->part.may_time_out || (uint64_t)result >= thread->part.size)) ||
           has_signal_pending(thread->tid);
}

/* Returns whether the thread has been resumed. */
static bool undo_interruption(struct traced_thread *thread)
{
    if (!has_interrupted_call(thread))
        return false;
    if (traced_kernel_can_restart(thread->tid)) {
        set_to_restart(thread);
        return false;
    }
    /* Just to rewind it would hide the EINTR of a signal that comes before the thread is back in the call. */
    if (!would_run_on(thread) || !complete_call(thread)) {
        traced_registers_write(thread->tid, &thread->own);
        return false;
    }
    repeat_with(thread, &thread->call, ENTERING_AGAIN);
    return true;
}

/* Steps a thread to the start of the call that repeat_with set up, and then into it. */
static void enter_call(struct traced_thread *thread)
{
    if (thread->stop == SYSTEM_CALL_STOP)
        thread->phase = thread->phase == ENTERING_REST ? IN_REST : IN_AGAIN;
    if (thread->phase == IN_AGAIN)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0L, 0L);
    ptrace(PTRACE_SYSCALL, thread->tid, 0L, signal_of(thread->stop));
}

/* Resumes a thread from a stop. Returns whether it is still traced. */
static bool resume(struct traced_thread *thread)
{
    struct traced_registers now;
    if (thread->phase == IN_AGAIN && traced_registers_read(thread->tid, &now))
        traced_set_result(&thread->own, traced_result(&now));
    if ((thread->phase == STOPPED && thread->has_registers) || thread->phase == IN_AGAIN) {
        if (start_rest(thread) || undo_interruption(thread))
            return true;
    } else if ((thread->phase == ENTERING_REST || thread->phase == ENTERING_AGAIN) && would_run_on(thread)) {
        enter_call(thread);
        return true;
    } else if (thread->phase != STOPPED) {
        if (thread->phase == IN_REST && count_rest(thread) && start_rest(thread))
            return true;
        traced_registers_write(thread->tid, &thread->own);
    }
    if (ptrace(PTRACE_DETACH, thread->tid, 0L, signal_of(thread->stop)) == 0)
        return false;
    thread->phase = STOPPING; /* it has been killed, and must be waited for */
    return true;
}

static const struct thread_stopper *seizing_stopper;

static void reap_ended_threads(int number)
{
    (void)number;
    int saved_errno = errno;
    for (size_t i = 0; i < seizing_stopper->threads.count; i++) {
        siginfo_t news = {0};
        pid_t tid = seizing_stopper->threads.items[i].tid;
        if (waitid(P_PID, (id_t)tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && news.si_pid &&
            news.si_code != CLD_TRAPPED)
            waitpid(tid, NULL, WNOHANG | __WALL);
    }
    errno = saved_errno;
}

static int try_seize(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, 0L, (long)PTRACE_O_TRACESYSGOOD) == 0 ? 0 : errno;
}

/* Returns an errno. Seizing waits for an exec in that process to end, and the exec waits until the threads
 * that it has killed are reaped, which for a traced one is our job. The kernel restarts the call after any
 * signal, so a handler has to do it. */
static int seize(const struct thread_stopper *stopper, pid_t tid)
{
    if (!stopper->threads.count)
        return try_seize(tid);
    const struct timeval patience = {.tv_usec = 20000};
    sigset_t alarm, mask;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    seizing_stopper = stopper;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = reap_ended_threads}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, &mask);
    setitimer(ITIMER_REAL, &(struct itimerval){patience, patience}, NULL);
    int error = try_seize(tid);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return error;
}

int thread_stop_request(struct thread_stopper *stopper, const struct thread_status *status)
{
    pid_t tid = status->tid;
    struct traced_thread *thread = find(stopper, tid);
    if (!thread) {
        int error = seize(stopper, tid);
        if (error) {
            char state = thread_status_state(status);
            return !state || state == 'Z' || state == 'X' ? ESRCH : error;
        }
        thread = ARRAY_PUSH(stopper->threads);
        *thread = (struct traced_thread){.tid = tid, .phase = STOPPING, .seen.number = -1};
        /* An interruption would cut a core dump short. None can begin now, as a traced thread stops first. */
        struct thread_stat stat;
        if (thread_status_stat(status, &stat) && stat.is_dying)
            return ESRCH;
        thread->seen = call_before_stop(status);
        ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
    }
    thread->is_wanted = true;
    return 0;
}

void thread_stopper_sleep(uint64_t deadline)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    uint64_t now = monotonic_now();
    struct timespec left = to_timespec(deadline > now ? deadline - now : 0);
    sigtimedwait(&child, NULL, &left);
}

/* A thread that is finishing a transfer counts as held: it cannot return to user space without us. */
int thread_stop_wait(struct thread_stopper *stopper, pid_t tid, uint64_t deadline, struct thread_stop *out)
{
    struct traced_thread *thread = find(stopper, tid);
    while (thread && thread->phase == STOPPING) {
        int error = poll_stop(thread);
        if (error == ESRCH) {
            forget(stopper, thread);
            return ESRCH;
        }
        if (error && monotonic_now() >= deadline)
            return ETIMEDOUT;
        if (error)
            thread_stopper_sleep(deadline);
    }
    if (!thread || !thread->has_registers)
        return thread ? ENOEXEC : ESRCH;
    out->time = monotonic_now();
    out->is_in_system_call = thread->call.number >= 0;
    traced_registers_for_walk(&thread->own, &out->registers);
    return 0;
}

static void tend_thread(struct thread_stopper *stopper, struct traced_thread *thread)
{
    int error = thread->phase == STOPPED ? 0 : poll_stop(thread);
    if (error == ESRCH || (!error && !resume(thread)))
        forget(stopper, thread);
}

void thread_stop_release(struct thread_stopper *stopper, pid_t tid)
{
    struct traced_thread *thread = find(stopper, tid);
    if (!thread)
        return;
    thread->is_wanted = false;
    tend_thread(stopper, thread);
}

/* A thread that calls exec takes its process's id, and then reports its stop under that id. */
static void adopt_renamed_thread(struct thread_stopper *stopper)
{
    siginfo_t news = {0};
    if (waitid(P_ALL, 0, &news, WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0 && news.si_code == CLD_TRAPPED &&
        !find(stopper, news.si_pid))
        *ARRAY_PUSH(stopper->threads) =
            (struct traced_thread){.tid = news.si_pid, .phase = STOPPING, .seen.number = -1};
}

bool thread_stopper_tend(struct thread_stopper *stopper)
{
    bool is_any_left = false;
    adopt_renamed_thread(stopper);
    for (size_t i = stopper->threads.count; i-- > 0;)
        if (!stopper->threads.items[i].is_wanted)
            tend_thread(stopper, &stopper->threads.items[i]);
    for (size_t i = 0; i < stopper->threads.count; i++)
        is_any_left |= !stopper->threads.items[i].is_wanted;
    return is_any_left;
}

void thread_stopper_deinit(struct thread_stopper *stopper)
{
    for (size_t i = 0; i < stopper->threads.count; i++)
        stopper->threads.items[i].is_wanted = false;
    while (thread_stopper_tend(stopper))
        thread_stopper_sleep(monotonic_now() + SECOND);
    free(stopper->threads.items);
    *stopper = (struct thread_stopper){0};
}
