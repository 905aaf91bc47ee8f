/* The host sees the signal actions, masks and stacks that it set, and not the agent's. */
#include <errno.h>

#include "agent/lifecycle/life.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/lifecycle/threads.h"
#include "agent/linking/next.h"
#include "agent/sampler/handler.h"
#include "agent/sampler/host_signal.h"
#include "agent/state/signal_mask.h"

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number != SIGPROF || !life_is_awake()) {
        int result = NEXT(sigaction)(number, action, old);
        if (result == 0 && number == SIGPROF && old && old->sa_sigaction == handle_sigprof)
            *old = *host_signal_action(); /* in the child of a vfork */
        return result;
    }
    struct sigaction previous = *host_signal_action();
    /* A host that looked behind the agent's back may hand the agent's own handler back. */
    if (action && action->sa_sigaction != handle_sigprof)
        host_signal_set_action(action);
    if (action)
        signals_install_handler();
    if (old)
        *old = previous;
    return 0;
}

static sighandler_t set_host_handler(sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    struct sigaction old = {0};
    return sigaction(SIGPROF, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

sighandler_t signal(int number, sighandler_t handler)
{
    if (number != SIGPROF || handler == SIG_ERR)
        return NEXT(signal)(number, handler);
    return set_host_handler(handler, SA_RESTART);
}

sighandler_t sysv_signal(int number, sighandler_t handler)
{
    if (number != SIGPROF || handler == SIG_ERR)
        return NEXT(sysv_signal)(number, handler);
    return set_host_handler(handler, SA_RESETHAND | SA_NODEFER);
}

/* What signal() becomes in strict ISO C. */
sighandler_t __sysv_signal(int number, sighandler_t handler) /* NOLINT: libc's name */
{
    return sysv_signal(number, handler);
}

/* Where the signal really is blocked already, as inside a handler, it is not the agent's to unblock. */
static bool may_keep_unblocked(const struct agent_thread *thread)
{
    return !(change_signal_mask(SIG_BLOCK, 0) & SIGPROF_BIT) && thread->listing.tid == gettid();
}

int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    struct agent_thread *thread = agent_current_thread;
    if (!thread)
        return NEXT(pthread_sigmask)(how, set, old);
    bool was_blocked = thread->host_blocks_signal;
    bool is_named = set && sigismember(set, SIGPROF) == 1;
    sigset_t without;
    if (is_named && (how == SIG_BLOCK || how == SIG_SETMASK)) {
        if (may_keep_unblocked(thread)) {
            without = *set;
            sigdelset(&without, SIGPROF);
            set = &without;
            thread->host_blocks_signal = true;
        }
    } else if (was_blocked && set && (how == SIG_SETMASK || (how == SIG_UNBLOCK && is_named)) &&
               thread->listing.tid == gettid()) {
        thread->host_blocks_signal = false;
    }
    int error = NEXT(pthread_sigmask)(how, set, old);
    if (!error && old && was_blocked)
        sigaddset(old, SIGPROF);
    if (thread->is_silenced && !thread->host_blocks_signal) {
        thread->is_silenced = false;
        threads_follow_here();
    }
    return error;
}

int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int error = pthread_sigmask(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

int sigaltstack(const stack_t *stack, stack_t *old)
{
    struct agent_thread *thread = agent_current_thread;
    if (!thread || thread->listing.tid != gettid())
        return NEXT(sigaltstack)(stack, old);
    uint64_t mask = change_signal_mask(SIG_BLOCK, SIGPROF_BIT);
    int result = NEXT(sigaltstack)(stack, old);
    if (result == 0 && old && old->ss_sp == thread->signal_stack.ss_sp) {
        int in_use = old->ss_flags & SS_ONSTACK;
        *old = thread->host_signal_stack;
        old->ss_flags = old->ss_size ? old->ss_flags | in_use : SS_DISABLE;
    }
    if (result == 0 && stack)
        signals_replace_small_stack(thread);
    change_signal_mask(SIG_SETMASK, mask);
    return result;
}
