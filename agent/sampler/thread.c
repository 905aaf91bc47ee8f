#include "agent/sampler/thread.h"

#include "agent/state/allowed_calls.h"
#include "agent/state/pages.h"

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

bool agent_thread_prepare_work(struct agent_thread *thread)
{
    struct thread_work *work = thread->work;
    if (!work) {
        work = pages_map(sizeof *work);
        if (!work)
            return false;
        walker_init(&work->walker, &own_view);
        sample_writer_init(&work->writer, (struct ring){0}, &work->walker);
        thread->work = work;
    }
    reader_init_self(&work->walker.reader, calls_are_allowed(CALLS_COPY));
    work->walker.stack_start = thread->stack_start;
    work->walker.stack_end = thread->stack_end;
    return true;
}

void agent_thread_drop_work(struct agent_thread *thread)
{
    struct thread_work *work = thread->work;
    thread->work = NULL;
    if (work)
        pages_unmap(work, sizeof *work);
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
