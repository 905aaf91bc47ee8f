#include "agent/sampler/thread_pool.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/sampler/lease.h"
#include "agent/state/pages.h"

enum {
    /* The host's own handlers run here too if they ask for a signal stack. */
    SIGNAL_STACK_SIZE = 80 * 1024,
};

static atomic_bool is_adopting;
static _Atomic int spare_count; /* it saves searching a long list in vain */

static struct agent_thread *map_thread(void)
{
    size_t guard_size = (size_t)getpagesize();
    char *pages = pages_map(guard_size + SIGNAL_STACK_SIZE + sizeof(struct agent_thread));
    if (!pages)
        return NULL;
    syscall(SYS_mprotect, pages, guard_size, (long)PROT_NONE);
    struct agent_thread *thread = (void *)(pages + guard_size + SIGNAL_STACK_SIZE);
    thread->signal_stack = (stack_t){.ss_sp = pages + guard_size, .ss_size = SIGNAL_STACK_SIZE};
    thread->in_use = true;
    agent_thread_add_to_list(thread);
    return thread;
}

static struct agent_thread *claim_spare(void)
{
    struct agent_thread *thread = spare_count > 0 ? agent_thread_first() : NULL;
    while (thread && (thread->in_use || atomic_exchange(&thread->in_use, true)))
        thread = agent_thread_next(thread);
    if (thread)
        spare_count--;
    return thread;
}

struct agent_thread *thread_pool_claim(void)
{
    struct agent_thread *thread = claim_spare();
    if (!thread)
        thread = map_thread();
    if (!thread)
        return NULL;
    thread->busy = thread->adopted = thread->host_blocks_signal = thread->is_silenced = false;
    thread->blocked_with = 0;
    thread->host_signal_stack = (stack_t){0};
    thread->stack_start = thread->stack_end = 0;
    thread->stack_size = 0;
    return thread;
}

void thread_pool_release(struct agent_thread *thread)
{
    lease_abandon(thread);
    thread->listing.tid = 0;
    thread->in_use = false;
    spare_count++;
}

bool thread_pool_create_timers(struct agent_thread *thread, pid_t tid)
{
    thread->epoch = 0;
    lease_abandon(thread);
    thread->listing.identity = (struct record_thread){.birth = monotonic_now(), .tid = (uint32_t)tid};
    bool created = timers_init(&thread->timers, tid);
    if (!created && errno != EINVAL) /* which means that the thread has ended */
        note_problem(PROBLEM_NO_TIMER);
    thread->listing.tid = tid;
    return created;
}

void thread_pool_adopt(pid_t tid)
{
    struct agent_thread *thread = thread_pool_claim();
    if (!thread)
        return;
    thread->adopted = true;
    if (thread_pool_create_timers(thread, tid))
        timers_poke(&thread->timers);
    else
        thread_pool_release(thread);
}

/* The only sign that an adopted thread has exited is that its timer can no longer be set. */
static void poke(struct agent_thread *thread, bool may_release)
{
    if (!thread->listing.tid || thread == agent_current_thread || timers_poke(&thread->timers) ||
        !thread->adopted || !may_release)
        return;
    timers_deinit(&thread->timers);
    thread_pool_release(thread);
}

void thread_pool_poke_others(void)
{
    bool is_alone = !atomic_exchange(&is_adopting, true);
    for (struct agent_thread *thread = agent_thread_first(); thread; thread = agent_thread_next(thread))
        poke(thread, is_alone);
    if (is_alone)
        is_adopting = false;
}

static void adopt_stray(pid_t tid)
{
    for (struct agent_thread *thread = agent_thread_first(); thread; thread = agent_thread_next(thread))
        if (thread->adopted)
            poke(thread, true);
    if (!agent_thread_find(tid))
        thread_pool_adopt(tid);
}

void thread_pool_adopt_strays(struct session *session)
{
    for (size_t i = 0; i < SESSION_MAX_STRAYS; i++) {
        uint64_t stray = atomic_load_explicit(&session->strays[i], memory_order_relaxed);
        if (stray >> 32 != this_process.identity.pid ||
            session->recorder_pid_namespace != this_process.identity.pid_namespace ||
            atomic_exchange(&is_adopting, true))
            continue;
        if (atomic_compare_exchange_strong(&session->strays[i], &stray, 0) && (pid_t)stray > 0)
            adopt_stray((pid_t)stray);
        is_adopting = false;
    }
}

void thread_pool_after_fork(void)
{
    is_adopting = false;
}
