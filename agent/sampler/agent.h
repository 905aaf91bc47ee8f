/* The agent's state: the process's and each thread's. All of this header is async-signal-safe. */
#pragma once

#include "agent/sampler/timers.h"
#include "contract/record_owner.h"
#include "contract/session.h"
#include "inspect/encode/sample_writer.h"

/* The private side of process_view.builds[i]. Another Lua has one too, but is not in the view. */
struct agent_build {
    struct agent_build_tables {
        struct vm_description description;
        struct interpreter_map map;
    } * _Atomic tables;
    uint64_t key;            /* as in session_build */
    _Atomic bool map_copied; /* or being copied */
};

/* Since the process began, or the API last started a recording. */
struct agent_counters {
    _Atomic uint64_t overruns, lost;
    _Atomic uint64_t states[VM_STATE_COUNT];
};

/* Never unmapped: the next thread reuses it. */
struct agent_thread {
    struct agent_thread *next;
    _Atomic bool in_use;
    _Atomic pid_t tid; /* 0 until it has timers */

    /* Set while the thread is in the handler, or between agent_thread_enter and agent_thread_leave. Only that
     * code touches what follows. */
    _Atomic bool busy;
    struct session *session;
    uint32_t epoch; /* that the timers are set for; 0 while they only look out for one */
    struct recording_settings settings;
    struct timers timers;
    struct record_thread identity;
    uint64_t next_name_check;

    struct session_ring *ring; /* NULL without a lease */
    uint64_t lease;
    bool rang_doorbell;

    bool host_blocks_signal; /* as far as the host can tell, SIGPROF is blocked */
    bool is_silenced;        /* and it really is, since a SIGPROF of the host's came */
    bool adopted;            /* it began before the agent, and nothing tells when it ends */
    stack_t signal_stack;
    stack_t host_signal_stack; /* one that was too small to be installed */
    union {
        void *(*posix)(void *);
        int (*c11)(void *);
    } routine;
    void *argument;
    size_t stack_size;

    struct walker walker;
    struct stack stack;
    struct sample_writer writer;
};

struct agent {
    /* The one that the threads follow. It stays mapped, but a stop can make this NULL between two reads. */
    struct session *_Atomic session;
    struct agent_thread *_Atomic threads;
    struct record_process identity;
    struct process_view view;
    struct agent_build builds[PROCESS_MAX_VM_BUILDS];
    struct agent_counters counters;
    _Atomic bool has_written;
    /* Periods of threads that ended between two of the scheduler's ticks. Later threads take them on. */
    _Atomic uint64_t unclaimed_periods;

    /* What the sandbox, if there is one, is known to allow. */
    _Atomic bool may_open_perf, may_copy_memory, may_control_process;
    bool host_chose_tracer;
    _Atomic int32_t tracer; /* the recorder that Yama lets read this process */
    bool stays_alert;       /* threads look out for a recording even when there is none */
};

extern struct agent agent;

/* NULL in a thread that is not sampled. */
extern _Thread_local struct agent_thread *agent_current_thread __attribute__((tls_model("initial-exec")));

/* Gives code outside the handler this thread's walker, stack, writer and ring, until agent_thread_leave.
 * The handler defers its samples meanwhile. Returns NULL if nothing is being recorded, if no ring is free, or
 * if the thread has entered already. It makes no system call unless the recording or the ring is new. */
struct agent_thread *agent_thread_enter(void);
void agent_thread_leave(struct agent_thread *thread);

/* Writes thread->stack as a sample and counts it, or counts it as lost. Only while entered. */
bool agent_thread_write_sample(struct agent_thread *thread, const struct sample_facts *facts);

/* The steps of agent_thread_enter. */
bool agent_thread_lock(struct agent_thread *thread);
void agent_thread_unlock(struct agent_thread *thread);

/* Sets the calling thread's timers for the session's recording, or for none. Returns whether there is one.
 * Only while locked. */
bool agent_thread_follow(struct agent_thread *thread, uint64_t now);

/* Moves from the POSIX timer to the perf task clock, once that is to be had. Only while locked. */
void agent_thread_improve_timers(struct agent_thread *thread);

/* lease_resume, but without a ring `weight` counts as lost. */
bool agent_thread_resume_ring(struct agent_thread *thread, uint64_t weight);

/* Writes CPU time that no stack accounts for as [kernel]. Only while locked. */
void agent_thread_write_kernel(struct agent_thread *thread, uint64_t weight);

/* Accounts for the rest of the calling thread's time, gives its ring back and silences its timers, until the
 * next agent_thread_follow. Only while locked. */
void agent_thread_retire(struct agent_thread *thread);

/* Takes private copies of the interpreter maps that the recorder has finished. */
void agent_collect_maps(struct session *session);

void agent_note_problem(enum session_problem problem);

/* Whether the thread follows the recording in progress. */
static inline bool agent_thread_is_current(const struct agent_thread *thread)
{
    struct session *session = atomic_load_explicit(&agent.session, memory_order_acquire);
    return thread->epoch && thread->session == session &&
           thread->epoch == atomic_load_explicit(&session->epoch, memory_order_relaxed);
}
