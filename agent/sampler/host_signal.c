#include "agent/sampler/host_signal.h"

#include <errno.h>

#include "agent/sampler/sampling.h"
#include "agent/state/signal_mask.h"

enum {
    KEPT_ACTIONS = 8
};

/* Each new action goes in the next entry, so that a handler on another thread never reads half of one. */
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

/* siglongjmp and Go's raw system calls set the mask without passing the stand-ins. We notice when a signal
 * that the host blocked together with ours is unblocked, and then treat ours as unblocked too. */
bool host_signal_is_blocked(struct agent_thread *thread, uint64_t real_mask)
{
    if (thread->host_blocks_signal && !thread->is_silenced && thread->blocked_with & ~real_mask)
        thread->host_blocks_signal = false;
    return thread->host_blocks_signal;
}

void host_signal_note_blocked(struct agent_thread *thread, uint64_t together)
{
    if (thread->host_blocks_signal)
        return;
    uint64_t below_real_time = signal_bit(SIGSYS) * 2 - 1; /* libc never blocks some of the others */
    uint64_t never_blocked = sampling_signal_bit() | signal_bit(SIGKILL) | signal_bit(SIGSTOP);
    thread->blocked_with = together & below_real_time & ~never_blocked;
    thread->host_blocks_signal = true;
}

void host_signal_send_again(siginfo_t *signal)
{
    long pid = syscall(SYS_getpid);
    if (signal->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, pid, syscall(SYS_gettid), signal->si_signo, signal);
    else if (syscall(SYS_rt_sigqueueinfo, pid, signal->si_signo, signal) != 0)
        syscall(SYS_kill, pid, signal->si_signo);
}

void host_signal_discard_own(const struct agent_thread *thread)
{
    uint64_t wanted = sampling_signal_bit();
    siginfo_t signal;
    while (syscall(SYS_rt_sigtimedwait, &wanted, &signal, &(struct timespec){0}, sizeof wanted) ==
           sampling_signal()) {
        if (!timers_sent_tick(&signal) && !timers_sent_perf_signal(&thread->timers, &signal)) {
            host_signal_send_again(&signal);
            return;
        }
    }
}

/* Really block the signal from here on, so that it goes to another thread or stays pending. Stop the timers
 * until the host unblocks it, or their signals would be pending too. */
static void leave_pending(struct agent_thread *thread, siginfo_t *signal, ucontext_t *context)
{
    if (agent_thread_lock(thread)) {
        agent_thread_retire(thread);
        agent_thread_unlock(thread);
    }
    thread->is_silenced = true;
    host_signal_discard_own(thread);
    set_kernel_mask(&context->uc_sigmask, kernel_mask(&context->uc_sigmask) | sampling_signal_bit());
    host_signal_send_again(signal);
    note_problem(PROBLEM_SIGNAL_SHARED);
}

/* The default action ignores SIGURG. For SIGPROF it kills the process, once the handler returns. */
static void take_default_action(void)
{
    if (sampling_signal() == SIGURG)
        return;
    note_problem(PROBLEM_ENDED_BY_HOSTS_SIGNAL);
    const uint64_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, sampling_signal(), default_action, NULL, sizeof(uint64_t));
    syscall(SYS_tgkill, syscall(SYS_getpid), syscall(SYS_gettid), sampling_signal());
}

static void call_host_handler(int number, siginfo_t *signal, ucontext_t *context)
{
    static const struct sigaction default_action;
    const struct sigaction *action = current_action;
    if ((unsigned)action->sa_flags & SA_RESETHAND)
        current_action = &default_action;
    uint64_t itself = action->sa_flags & SA_NODEFER ? 0 : sampling_signal_bit();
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
    /* POLL_IN in a thread with no state is a late task clock signal to a thread that is exiting. */
    if (handler == SIG_IGN || (!thread && signal->si_code == POLL_IN))
        return;
    /* If the signal arrives although it really is blocked, a wait such as sigsuspend has unblocked it. */
    if (thread && host_signal_is_blocked(thread, kernel_mask(&context->uc_sigmask)) && !thread->is_silenced)
        leave_pending(thread, signal, context);
    else if (handler == SIG_DFL)
        take_default_action();
    else
        call_host_handler(number, signal, context);
    errno = saved_errno;
}

/* Go's runtime installs its handlers in just this way. */
static bool looks_like_gos(const struct sigaction *action)
{
    int flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    uint64_t maskable = (signal_bit(SIGSYS) * 2 - 1) & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
           (action->sa_flags & flags) == flags && (kernel_mask(&action->sa_mask) & maskable) == maskable;
}

void host_signal_after_own(int number, siginfo_t *signal, ucontext_t *context)
{
    struct agent_thread *thread = agent_current_thread;
    if (number == SIGURG && thread && looks_like_gos(current_action) &&
        !host_signal_is_blocked(thread, kernel_mask(&context->uc_sigmask)))
        call_host_handler(number, signal, context);
}
