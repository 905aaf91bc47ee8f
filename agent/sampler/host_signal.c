#include "agent/sampler/host_signal.h"

#include <errno.h>

#include "agent/sampler/sampling.h"
#include "agent/state/signal_mask.h"

enum {
    KEPT_ACTIONS = 8
};

/* A new action goes to a fresh place, so that a handler on another thread never reads half of one. */
static struct sigaction actions[KEPT_ACTIONS];
static _Atomic uint32_t actions_set;
static const struct sigaction *_Atomic current_action = actions;

const struct sigaction *host_signal_action(void)
{
    return current_action;
}

void host_signal_set_action(const struct sigaction *action)
{
    struct sigaction *place = &actions[(atomic_fetch_add(&actions_set, 1) + 1) % KEPT_ACTIONS];
    *place = *action;
    current_action = place;
}

static uint64_t kernel_mask(const sigset_t *set)
{
    uint64_t mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

static void send_again(siginfo_t *signal)
{
    long pid = syscall(SYS_getpid);
    if (signal->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, pid, syscall(SYS_gettid), SIGPROF, signal);
    else if (syscall(SYS_rt_sigqueueinfo, pid, SIGPROF, signal) != 0)
        syscall(SYS_kill, pid, SIGPROF);
}

void host_signal_discard_own(const struct agent_thread *thread)
{
    uint64_t wanted = SIGPROF_BIT;
    siginfo_t signal;
    while (syscall(SYS_rt_sigtimedwait, &wanted, &signal, &(struct timespec){0}, sizeof wanted) == SIGPROF) {
        if (!timers_sent_tick(&signal) && !timers_sent_perf_signal(&thread->timers, &signal)) {
            send_again(&signal);
            return;
        }
    }
}

/* From here on the signal really is blocked, so it goes to another thread or waits. The timers fall silent
 * until the host unblocks it, or their signals would wait too. */
static void leave_pending(struct agent_thread *thread, siginfo_t *signal, ucontext_t *context)
{
    if (agent_thread_lock(thread)) {
        agent_thread_retire(thread);
        agent_thread_unlock(thread);
    }
    thread->is_silenced = true;
    host_signal_discard_own(thread);
    uint64_t mask = kernel_mask(&context->uc_sigmask) | SIGPROF_BIT;
    memcpy(&context->uc_sigmask, &mask, sizeof mask);
    send_again(signal);
    note_problem(PROBLEM_SIGNAL_BLOCKED);
}

/* The process ends when the handler returns. */
static void take_default_action(void)
{
    const uint64_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, SIGPROF, default_action, NULL, sizeof(uint64_t));
    syscall(SYS_tgkill, syscall(SYS_getpid), syscall(SYS_gettid), SIGPROF);
}

static void call_host_handler(int number, siginfo_t *signal, ucontext_t *context)
{
    static const struct sigaction default_action;
    const struct sigaction *action = current_action;
    if ((unsigned)action->sa_flags & SA_RESETHAND)
        current_action = &default_action;
    uint64_t itself = action->sa_flags & SA_NODEFER ? 0 : SIGPROF_BIT;
    change_signal_mask(SIG_SETMASK,
                       kernel_mask(&context->uc_sigmask) | kernel_mask(&action->sa_mask) | itself);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, signal, context);
    else
        action->sa_handler(number);
}

void host_signal_deliver(int number, siginfo_t *signal, ucontext_t *context)
{
    struct agent_thread *thread = agent_current_thread;
    void (*handler)(int) = current_action->sa_handler;
    int saved_errno = errno;
    /* Without a thread's state, this is the task clock's last word to a thread that is ending. */
    if (handler == SIG_IGN || (!thread && signal->si_code == POLL_IN))
        return;
    /* One that comes although it really is blocked was let in for a wait, as by sigsuspend. */
    if (thread && thread->host_blocks_signal && !thread->is_silenced)
        leave_pending(thread, signal, context);
    else if (handler == SIG_DFL)
        take_default_action();
    else
        call_host_handler(number, signal, context);
    errno = saved_errno;
}
