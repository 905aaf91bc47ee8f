/* Every name under which libc changes a thread's signal mask. */
#include "agent/interpose/signal_masks.h"

#include <errno.h>

#include "agent/lifecycle/threads.h"
#include "agent/linking/next.h"
#include "agent/sampler/host_signal.h"
#include "agent/state/signal_mask.h"
#include "base/thread_id.h"

/* The child of a vfork shares its parent thread's state, and must not change it. */
static bool is_own_thread(const struct agent_thread *thread)
{
    return thread->listing.tid == own_thread_id();
}

int change_mask(__typeof__(&pthread_sigmask) next, int how, const sigset_t *set, sigset_t *old)
{
    struct agent_thread *thread = agent_current_thread;
    uint64_t bit = sampling_signal_bit();
    uint64_t named = set ? kernel_mask(set) : 0;
    if (!thread || !(thread->host_blocks_signal || named & bit))
        return next(how, set, old);
    uint64_t real_mask = change_signal_mask(SIG_BLOCK, 0);
    bool is_own = is_own_thread(thread);
    bool was_blocked = is_own ? host_signal_is_blocked(thread, real_mask) : thread->host_blocks_signal;
    sigset_t without = {0};
    if (is_own && named & bit && (how == SIG_BLOCK || how == SIG_SETMASK)) {
        /* If the signal really is blocked already, as inside a handler, it stays blocked. */
        if (!(real_mask & bit)) {
            set_kernel_mask(&without, named & ~bit);
            set = &without;
            host_signal_note_blocked(thread, named);
        }
    } else if (is_own && set && (how == SIG_SETMASK || (how == SIG_UNBLOCK && named & bit))) {
        thread->host_blocks_signal = false;
    }
    if (is_own && set && how != SIG_BLOCK)
        thread->blocked_with &= how == SIG_SETMASK ? named : ~named;
    int error = next(how, set, old);
    if (!error && old && was_blocked)
        set_kernel_mask(old, kernel_mask(old) | bit);
    if (thread->is_silenced && !thread->host_blocks_signal) {
        thread->is_silenced = false;
        threads_follow_here();
    }
    return error;
}

int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(NEXT(pthread_sigmask), how, set, old);
}

int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int error = pthread_sigmask(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int change_one(int how, int number)
{
    sigset_t one;
    sigemptyset(&one);
    return sigaddset(&one, number) == 0 ? sigprocmask(how, &one, NULL) : -1;
}

int sighold(int number)
{
    return change_one(SIG_BLOCK, number);
}

int sigrelse(int number)
{
    return change_one(SIG_UNBLOCK, number);
}

/* BSD's masks hold the first 32 signals. */
static int change_short_mask(int how, int mask)
{
    sigset_t set = {0};
    sigset_t old;
    set_kernel_mask(&set, (unsigned)mask);
    return sigprocmask(how, &set, &old) == 0 ? (int)(unsigned)kernel_mask(&old) : -1;
}

int sigblock(int mask)
{
    return change_short_mask(SIG_BLOCK, mask);
}

int sigsetmask(int mask)
{
    return change_short_mask(SIG_SETMASK, mask);
}

int siggetmask(void)
{
    return change_short_mask(SIG_BLOCK, 0);
}
