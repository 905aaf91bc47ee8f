#include "symbolize/process/close_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolize/process/arch/breakpoint.h"
#include "symbolize/process/close_breakpoints.h"

#define PARENT_HAS_DIED SIGPWR

struct watched_process {
    pid_t pid;
    size_t thread_count;
    struct close_breakpoints breakpoints;
    bool is_from_lua;    /* forked from a process with Lua */
    bool borrows_memory; /* its parent's, after vfork */
    bool is_seen_to_end;
};

struct watched_thread {
    pid_t tid;
    struct watched_process *process; /* NULL while a new thread waits for its parent's event */
};

struct tracer {
    struct close_watch *watch;
    ARRAY(struct watched_thread) threads;
    bool command_runs, is_leaving;
};

static struct watched_thread *find_thread(struct tracer *tracer, pid_t tid)
{
    for (size_t i = 0; i < tracer->threads.count; i++)
        if (tracer->threads.items[i].tid == tid)
            return &tracer->threads.items[i];
    return NULL;
}

static void forget_thread(struct tracer *tracer, pid_t tid)
{
    struct watched_thread *thread = find_thread(tracer, tid);
    if (!thread)
        return;
    if (thread->process && --thread->process->thread_count == 0) {
        free(thread->process->breakpoints.set.items);
        free(thread->process);
    }
    *thread = tracer->threads.items[--tracer->threads.count];
}

static void detach(struct tracer *tracer, pid_t tid, int signal)
{
    ptrace(PTRACE_DETACH, tid, NULL, (long)signal);
    forget_thread(tracer, tid);
}

static void resume(struct tracer *tracer, pid_t tid, int signal)
{
    const struct watched_process *process = find_thread(tracer, tid)->process;
    /* A child of vfork only starts a program, and the breakpoints in its memory are its parent's. */
    if (process->is_from_lua && process->borrows_memory) {
        detach(tracer, tid, signal);
    } else if (tracer->is_leaving) {
        for (size_t i = 0; i < process->breakpoints.set.count; i++)
            breakpoint_remove(&process->breakpoints.set.items[i], tid);
        detach(tracer, tid, signal);
    } else {
        ptrace(PTRACE_CONT, tid, NULL, (long)signal);
    }
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

static void add_child(struct tracer *tracer, struct watched_process *parent, pid_t tid, int event)
{
    struct watched_process *process = parent;
    if (event != PTRACE_EVENT_CLONE) {
        process = allocate(1, sizeof *process);
        *process = (struct watched_process){.pid = tid,
                                            .is_from_lua = has_close_breakpoint(&parent->breakpoints),
                                            .borrows_memory = event == PTRACE_EVENT_VFORK};
        for (size_t i = 0; i < parent->breakpoints.set.count; i++)
            *ARRAY_PUSH(process->breakpoints.set) = parent->breakpoints.set.items[i];
    }
    process->thread_count++;
    struct watched_thread *waiting = find_thread(tracer, tid);
    *(waiting ? waiting : ARRAY_PUSH(tracer->threads)) = (struct watched_thread){tid, process};
    if (waiting)
        resume(tracer, tid, 0);
}

static void handle_exec(struct tracer *tracer, pid_t tid)
{
    /* A thread that execs takes over the thread group leader's id. */
    pid_t former = event_message(tid);
    if (former != tid)
        forget_thread(tracer, former);
    struct watched_process *process = find_thread(tracer, tid)->process;
    if (process->is_from_lua) {
        detach(tracer, tid, 0);
        return;
    }
    process->breakpoints.set.count = 0;
    process->borrows_memory = process->is_seen_to_end = false;
    close_breakpoints_update(&process->breakpoints, tid);
    resume(tracer, tid, 0);
}

static void report_ending(const struct tracer *tracer, const struct watched_process *process, pid_t tid,
                          const struct traced_registers *registers, vm_address state)
{
    struct vm_ending ending = {.pid = process->pid, .tid = tid, .state = state};
    traced_registers_for_walk(registers, &ending.registers);
    if (!tracer->is_leaving)
        tracer->watch->on_ending(tracer->watch->context, &ending);
}

/* Only the system call `exit` ends one thread alone. */
static void handle_exit(struct tracer *tracer, struct watched_process *process, pid_t tid)
{
    struct traced_registers registers;
    if (!process->is_seen_to_end && !process->borrows_memory && traced_registers_read(tid, &registers) &&
        (traced_call(&registers).number != SYS_exit || process->thread_count == 1)) {
        process->is_seen_to_end = true;
        report_ending(tracer, process, tid, &registers, 0);
    }
    resume(tracer, tid, 0);
}

static void handle_status(struct tracer *tracer, pid_t tid, int status);

/* Returns false if the trap is the program's own. */
static bool handle_breakpoint(struct tracer *tracer, struct watched_process *process, pid_t tid)
{
    struct traced_registers registers;
    const struct breakpoint *found =
        traced_registers_read(tid, &registers)
            ? breakpoint_at(&process->breakpoints, breakpoint_address(&registers))
            : NULL;
    if (!found)
        return false;
    struct breakpoint hit = *found;
    traced_set_pc(&registers, hit.address);
    traced_registers_write(tid, &registers);
    if (tracer->is_leaving) {
        resume(tracer, tid, 0);
        return true;
    }
    if (!hit.is_close)
        close_breakpoints_update(&process->breakpoints, tid);
    breakpoint_remove(&hit, tid);
    ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL);
    int status;
    if (waitpid(tid, &status, __WALL) != tid)
        return true;
    breakpoint_insert(&hit, tid);
    /* If a signal came first, the thread meets the breakpoint again after it. */
    if (!WIFSTOPPED(status) || status >> 8 != SIGTRAP) {
        handle_status(tracer, tid, status);
        return true;
    }
    if (hit.is_close)
        report_ending(tracer, process, tid, &registers, traced_first_argument(&registers));
    resume(tracer, tid, 0);
    return true;
}

static void handle_status(struct tracer *tracer, pid_t tid, int status)
{
    if (!WIFSTOPPED(status)) {
        if (tid == tracer->watch->pid) {
            tracer->watch->wait_status = status;
            tracer->command_runs = false;
        }
        forget_thread(tracer, tid);
        return;
    }
    const struct watched_thread *thread = find_thread(tracer, tid);
    if (!thread) {
        *ARRAY_PUSH(tracer->threads) = (struct watched_thread){tid, NULL};
        return;
    }
    struct watched_process *process = thread->process;
    int event = status >> 16, signal = WSTOPSIG(status);
    if (!process) {
        detach(tracer, tid, 0);
    } else if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracer, tid);
    } else if (event == PTRACE_EVENT_EXIT) {
        handle_exit(tracer, process, tid);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !tracer->is_leaving) {
        ptrace(PTRACE_LISTEN, tid, NULL, NULL); /* job control has stopped it */
    } else if (event) {
        if (event != PTRACE_EVENT_STOP)
            add_child(tracer, process, event_message(tid), event);
        resume(tracer, tid, 0);
    } else if (signal != SIGTRAP || !handle_breakpoint(tracer, process, tid)) {
        resume(tracer, tid, signal);
    }
}

/* Whether a thread is left whose parent's event has come; with `needs_lua`, one in a process with Lua. */
static bool has_thread(const struct tracer *tracer, bool needs_lua)
{
    for (size_t i = 0; i < tracer->threads.count; i++) {
        const struct watched_process *process = tracer->threads.items[i].process;
        if (process && (!needs_lua || has_close_breakpoint(&process->breakpoints)))
            return true;
    }
    return false;
}

static void leave(struct tracer *tracer)
{
    tracer->is_leaving = true;
    for (size_t i = 0; i < tracer->threads.count; i++)
        ptrace(PTRACE_INTERRUPT, tracer->threads.items[i].tid, NULL, NULL);
    int status;
    for (pid_t tid; has_thread(tracer, false) && (tid = waitpid(-1, &status, __WALL)) > 0;)
        handle_status(tracer, tid, status);
    while (tracer->threads.count)
        detach(tracer, tracer->threads.items[0].tid, 0);
}

/* The command gets the terminal's signals directly. Once it has exited, any signal ends the wait. */
static void follow(struct tracer *tracer, const sigset_t *signals)
{
    while (tracer->command_runs || has_thread(tracer, true)) {
        int status;
        siginfo_t signal;
        pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
        if (tid < 0)
            return;
        if (tid > 0)
            handle_status(tracer, tid, status);
        else if (sigwaitinfo(signals, &signal) < 0 || signal.si_signo == SIGCHLD)
            continue;
        else if (!tracer->command_runs || signal.si_signo == PARENT_HAS_DIED)
            return;
        else if (signal.si_code != SI_KERNEL)
            kill(tracer->watch->pid, signal.si_signo);
    }
}

/* The child waits on `link` until it is traced, and reports on it why it could not start the command. */
static _Noreturn void become_command(char **words, int link, const sigset_t *mask,
                                     const struct sigaction *on_child)
{
    char go;
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (read(link, &go, 1) == 1) {
        execvp(words[0], words);
        send(link, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(1);
}

/* A breakpoint that is left behind kills the command. So the process that the user started only forwards
 * signals and the exit status, and its child does the tracing. If the parent is killed, the child removes the
 * breakpoints. Returns in the child. */
static void continue_in_child(const sigset_t *signals)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 &&
        (prctl(PR_SET_PDEATHSIG, (long)PARENT_HAS_DIED, 0L, 0L, 0L) != 0 || getppid() != parent))
        _exit(1);
    if (child <= 0)
        return;
    int status = 0;
    for (siginfo_t signal; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
            kill(child, signal.si_signo);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void close_watch_run(struct close_watch *watch, char **words)
{
    static const int awaited[] = {SIGCHLD, SIGINT,  SIGQUIT, SIGTERM,
                                  SIGHUP,  SIGUSR1, SIGUSR2, PARENT_HAS_DIED};
    const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                         PTRACE_O_TRACEEXIT;
    sigset_t signals, mask;
    struct sigaction on_child;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    sigprocmask(SIG_BLOCK, &signals, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    continue_in_child(&signals);
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0) {
        watch->start_error = errno;
        return;
    }
    watch->pid = fork();
    if (watch->pid == 0) {
        close(link[0]);
        become_command(words, link[1], &mask, &on_child);
    }
    if (watch->pid < 0)
        watch->start_error = errno;
    else if (ptrace(PTRACE_SEIZE, watch->pid, NULL, options) != 0)
        watch->trace_error = errno;
    close(link[1]);
    if (!watch->start_error && !watch->trace_error) {
        struct tracer tracer = {.watch = watch, .command_runs = true};
        add_child(&tracer, &(struct watched_process){0}, watch->pid, PTRACE_EVENT_FORK);
        send(link[0], "", 1, MSG_NOSIGNAL);
        follow(&tracer, &signals);
        leave(&tracer);
        free(tracer.threads.items);
        recv(link[0], &watch->start_error, sizeof watch->start_error, MSG_DONTWAIT);
    }
    close(link[0]);
    /* Discard pending signals: the terminal meant them for the command, and they must not kill us now. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &mask, NULL);
}
