#include "agent/sampler/thread.h"

_Thread_local struct agent_thread *agent_current_thread;

void agent_thread_add_to_list(struct agent_thread *thread)
{
    struct thread_listing *listing = &thread->listing;
    listing->next = this_process.threads;
    while (!atomic_compare_exchange_weak(&this_process.threads, &listing->next, listing))
        continue;
}

struct agent_thread *agent_thread_find(pid_t tid)
{
    struct agent_thread *thread = agent_thread_first();
    while (thread && thread->listing.tid != tid)
        thread = agent_thread_next(thread);
    return thread;
}

/* Only the thread and its own signal handlers contend, so no atomic exchange is needed. */
bool agent_thread_lock(struct agent_thread *thread)
{
    if (atomic_load_explicit(&thread->busy, memory_order_relaxed))
        return false;
    atomic_store_explicit(&thread->busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

void agent_thread_unlock(struct agent_thread *thread)
{
    atomic_store_explicit(&thread->busy, false, memory_order_release);
}
