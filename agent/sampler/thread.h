/* What the agent keeps for each thread of the host. Async-signal-safe. */
#pragma once

#include "agent/sampler/timers.h"
#include "agent/state/process.h"
#include "contract/session_store.h"
#include "inspect/encode/sample_writer.h"

/* The buffers for taking and writing samples. They are large, so a thread gets them with its first ring. */
struct thread_work {
    struct walker walker;
    struct stack stack;
    struct sample_writer writer;
};

/* Never unmapped: the next thread reuses it. */
struct agent_thread {
    struct thread_listing listing; /* first, so that each converts to the other; no tid until it has timers */
    _Atomic bool in_use;

    /* Set while the thread is in the handler, or between agent_thread_enter and agent_thread_leave. Only that
     * code touches what follows. */
    _Atomic bool busy;
    struct session *session;
    uint32_t epoch; /* the timers are set for this one; 0 while they only poll for a recording */
    struct recording_settings settings;
    struct timers timers;
    uint64_t next_name_check;
    uint64_t held_back_uncounted; /* for the counts of its ring */
    uint32_t recoveries_seen;     /* of the handler, as of its last tick */
    uint64_t waits_written;       /* its voluntary context switches, as of its last sample */
    uint32_t switch_mark_written;

    struct session_ring *ring; /* NULL without a lease */
    uint32_t ring_capacity;
    struct store store; /* a copy, as the ring may outlast its session */
    _Atomic uint64_t *lease_word;
    uint64_t lease;
    uint64_t rang_at; /* 1 more than what had been consumed of the ring when it rang the doorbell, or 0 */

    bool host_blocks_signal; /* as far as the host can tell, the sampling signal is blocked */
    bool is_silenced;        /* it really is blocked, since a signal for the host arrived */
    uint64_t blocked_with;   /* the other signals that the host blocked in the same call, and still does */
    bool adopted;            /* started before the agent; we are not told when it exits */
    stack_t signal_stack;
    stack_t host_signal_stack; /* one that was too small to be installed */
    union {
        void *(*posix)(void *);
        int (*c11)(void *);
    } routine;
    void *argument;
    size_t stack_size;

    uint8_t *page_copies;              /* for the reader; mapped when a sample first cannot catch faults */
    vm_address stack_start, stack_end; /* 0 if not known */
    struct thread_work *work;          /* never NULL while it has a ring */
};

/* NULL in a thread that is not sampled. */
extern _Thread_local struct agent_thread *agent_current_thread;

/* Iterates over every thread state that was ever allocated, in use or not. */
static inline struct agent_thread *agent_thread_first(void)
{
    return (struct agent_thread *)this_process.threads;
}

static inline struct agent_thread *agent_thread_next(const struct agent_thread *thread)
{
    return (struct agent_thread *)thread->listing.next;
}

void agent_thread_add_to_list(struct agent_thread *thread);
struct agent_thread *agent_thread_find(pid_t tid);

/* Readies thread->work for a new ring. Returns false if there is no memory. Only while locked. */
bool agent_thread_prepare_work(struct agent_thread *thread);
void agent_thread_drop_work(struct agent_thread *thread);

/* Keeps the handler away from the calling thread's state. Fails if it is locked already. */
bool agent_thread_lock(struct agent_thread *thread);
void agent_thread_unlock(struct agent_thread *thread);

/* Whether the thread follows the recording in progress. */
static inline bool agent_thread_is_current(const struct agent_thread *thread)
{
    struct session *session = current_session();
    return thread->epoch && thread->session == session &&
           thread->epoch == atomic_load_explicit(&session->epoch, memory_order_relaxed);
}
