/* The memory that the agents of a family of processes share with a recorder.
 *
 * It is two System V segments, marked for removal as soon as they are created. So it costs the host no
 * descriptor, survives fork, setuid and the closing of all descriptors, cannot be resized, and is freed when
 * its last user detaches. Only its owner and root can attach it. A program joins after exec through
 * LJPROF_SESSION. One segment is the small struct session. The other is the store, which holds everything
 * large; a process maps only the parts of it that it uses (session_store.h).
 *
 * Recorders come and go, and each recording has a number, its epoch. Any process of the family can write
 * anything here, so the recorder checks all that it reads, and an agent uses a layout from here only through
 * its reader. The inline functions are async-signal-safe. */
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "contract/interpreter_map.h"
#include "contract/ring.h"
#include "contract/settings.h"

#define SESSION_VARIABLE "LJPROF_SESSION"

/* A recorder whose heartbeat is this old is taken to be gone. */
#define RECORDER_PATIENCE (5 * SECOND)

enum {
    SESSION_MAX_BUILDS = 16,
    SESSION_MAX_RINGS = 2048,
    SESSION_MAX_STRAYS = 8,
    SESSION_MESSAGE_SIZE = 1024,
    SESSION_TOKEN_SIZE = 48,
    HANDLER_TIME_BUCKETS = 96
};

/* Who created the session. The letter is the first character of its token. */
enum session_origin {
    ORIGIN_RECORD = 'r',
    ORIGIN_PRELOAD = 'b',
    ORIGIN_PAUSED = 'p',
    ORIGIN_API = 'a'
};

enum recorder_state {
    RECORDER_ABSENT,
    RECORDER_STARTING,
    RECORDER_RUNNING,
    RECORDER_ENDING,
    RECORDER_FAILED /* absent, and session.message says why */
};

/* Problems that the agents met. The recorder has the message for each. */
enum session_problem {
    PROBLEM_PERF_DENIED = 1 << 0,
    PROBLEM_NO_TIMER = 1 << 1,
    PROBLEM_NO_UNWINDER = 1 << 2,
    PROBLEM_TOO_MANY_BUILDS = 1 << 3,
    PROBLEM_EXEC_AS_OTHER_USER = 1 << 4,
    PROBLEM_SIGNAL_SHARED = 1 << 5, /* a signal of the host's own had to stay pending */
    PROBLEM_NO_FREE_RING = 1 << 6,
    PROBLEM_EVENTS_LOST = 1 << 7, /* a trace abort or the end of a zone found its ring full */
    PROBLEM_NO_LUA_API = 1 << 8,
    PROBLEM_ENDED_BY_HOSTS_SIGNAL = 1 << 9, /* a SIGPROF that was not a sample had its default action */
    PROBLEM_NO_MEMORY = 1 << 10,
    PROBLEM_NO_ROOM_TO_JOIN = 1 << 11,
    /* Harmless, unless the host then crashes. */
    PROBLEM_ON_HOSTS_SIGNAL_STACK = 1 << 12,
    PROBLEM_READS_MAY_FAULT = 1 << 13,
};

enum build_state {
    BUILD_EMPTY,
    BUILD_DESCRIBED, /* by an agent */
    BUILD_ANALYSED,  /* by the recorder: the map is there */
    BUILD_UNANALYSABLE
};

/* One build of LuaJIT, or of another Lua. The agent that sets the key describes the build
 * for all processes. */
struct session_build {
    _Atomic uint64_t key;
    _Atomic uint32_t state;
};

/* In the store. */
struct stored_build {
    struct vm_description description;
    struct interpreter_map map;
};

/* A thread leases a ring. The lease word is a ticket, which each new lease raises, times 4 plus one of these.
 *
 *   FREE --thread--> WRITING <--thread--> IDLE --thread or recorder--> CLOSED --recorder--> FREE
 *
 * So the recorder can take back any ring that is not being written, without knowing whether its thread lives.
 * The thread then finds its ticket gone, leases another ring and defines everything again. */
enum lease_state {
    LEASE_FREE,
    LEASE_WRITING,
    LEASE_IDLE,
    LEASE_CLOSED,
    LEASE_STATES
};

/* These only increase during a lease. Weights are in the unit of sample_facts.weight. */
struct ring_counts {
    uint64_t lost;          /* weight dropped because the ring was full */
    uint64_t overruns;      /* weight beyond one period per stack */
    uint64_t perf_signals;  /* stacks taken at the perf task clock's signal */
    uint64_t posix_signals; /* stacks taken where that clock was unavailable */
    uint64_t held_back;     /* periods of user code for which that clock sent no signal */
    uint64_t handler_nanoseconds;
    uint32_t handler_times[HANDLER_TIME_BUCKETS]; /* of the calls that took a stack */
};

/* In the store. */
struct session_ring {
    struct ring_counts counts;
    struct ring_cursors cursors;
    uint8_t data[];
};

struct session {
    uint64_t magic;  /* changes with the version of ljprof, and with any change to contract/ */
    uint64_t cookie; /* tells it from a later segment with the same id */
    int32_t id, store_id;
    uint32_t origin;
    uint32_t owner;  /* the user who may attach it */
    uint32_t signal; /* enum signal_choice: a process keeps one signal for life, whatever a recorder asks */

    /* Written by the recorder. The settings do not change during an epoch. */
    _Atomic uint32_t recorder_state;
    _Atomic uint32_t epoch; /* 0 while nothing is being recorded */
    uint32_t last_epoch;
    _Atomic uint32_t perf_ready; /* the machine's first perf event takes 10 ms; the recorder opens it */
    _Atomic uint32_t perf_is_throttled; /* the kernel's limit is below the frequency */
    int32_t recorder_pid;
    uint64_t recorder_pid_namespace;
    struct recording_settings settings;
    _Atomic uint64_t heartbeat; /* CLOCK_MONOTONIC */
    _Atomic uint32_t deserted;  /* the recorder saw the last process go, and nobody may join */
    _Atomic uint32_t flushes_done;
    _Atomic uint32_t news; /* a futex, incremented after each change that an agent may wait for */
    /* Threads that run without timers: the pid in the upper half, the tid in the lower. The process that owns
     * the thread clears the entry. */
    _Atomic uint64_t strays[SESSION_MAX_STRAYS];
    char message[SESSION_MESSAGE_SIZE];

    /* Written by the agents. */
    _Alignas(64) _Atomic uint32_t doorbell;
    _Atomic uint32_t flushes_wanted;
    _Atomic uint32_t stop_wanted;
    _Atomic uint32_t leaving;       /* processes that wait for a flush in order to exit */
    _Atomic uint32_t execs_pending; /* programs that are about to join */
    _Atomic uint64_t last_exec;
    uint64_t listing_offset;   /* of the process_listing, from the start of the agent's library */
    _Atomic uint32_t programs; /* that have loaded the agent */
    _Atomic uint32_t lua_seen; /* a sample has met a VM, or an executable is itself a Lua */
    _Atomic uint32_t problems;
    _Atomic uint32_t store_used; /* no byte of a ring from this offset on has been written */
    _Atomic uint32_t rings_used; /* no ring from here on has ever been leased */
    _Atomic uint64_t lost;       /* weight dropped for lack of a ring or a recorder */

    struct session_build builds[SESSION_MAX_BUILDS];
    _Alignas(64) _Atomic uint64_t leases[SESSION_MAX_RINGS];
};

/* Adjacent rings are busy at the same time, so their leases are in different cache lines. */
static inline _Atomic uint64_t *session_lease(struct session *session, uint32_t index)
{
    enum {
        IN_A_LINE = 8,
        LINES = SESSION_MAX_RINGS / IN_A_LINE
    };
    return &session->leases[index % LINES * IN_A_LINE + index / LINES];
}

static inline uint64_t lease_in_state(uint64_t lease, enum lease_state state)
{
    return lease - lease % LEASE_STATES + state;
}

static inline bool session_recorder_lives(struct session *session, uint64_t now)
{
    return now < atomic_load_explicit(&session->heartbeat, memory_order_relaxed) + RECORDER_PATIENCE;
}

/* For `doorbell` and `news`. */
static inline void session_wake(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

static inline void session_sleep(_Atomic uint32_t *word, uint32_t seen, uint64_t nanoseconds)
{
    struct timespec timeout = to_timespec(nanoseconds);
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

/* Four buckets per power of two, starting at 64 ns. */
static inline uint32_t handler_time_bucket(uint64_t nanoseconds)
{
    uint64_t units = nanoseconds / 16 < 4 ? 4 : nanoseconds / 16;
    uint32_t shift = 61 - (uint32_t)__builtin_clzll(units);
    uint32_t bucket = shift * 4 + (uint32_t)(units >> shift) % 4;
    return bucket < HANDLER_TIME_BUCKETS ? bucket : HANDLER_TIME_BUCKETS - 1;
}

static inline void ring_counts_add_time(struct ring_counts *counts, uint64_t nanoseconds)
{
    counts->handler_nanoseconds += nanoseconds;
    counts->handler_times[handler_time_bucket(nanoseconds)]++;
}

static inline uint64_t handler_time_bucket_start(uint32_t bucket)
{
    return (uint64_t)(4 + bucket % 4) * 16 << bucket / 4;
}
