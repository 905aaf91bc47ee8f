/* The host reads back the signal stack that it set, even where the agent has installed its own. */
#include "agent/lifecycle/signal_setup.h"
#include "agent/linking/next.h"
#include "agent/state/signal_mask.h"
#include "base/thread_id.h"

int sigaltstack(const stack_t *stack, stack_t *old)
{
    struct agent_thread *thread = agent_current_thread;
    if (!thread || thread->listing.tid != own_thread_id())
        return NEXT(sigaltstack)(stack, old);
    uint64_t mask = change_signal_mask(SIG_BLOCK, sampling_signal_bit());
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
