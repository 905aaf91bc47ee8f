/* The clocks that send one thread its sampling signal, and the account of its CPU time. Async-signal-safe.
 *
 * The perf task clock is exact, but skips the periods that end in the kernel. The POSIX timer on the thread's
 * CPU clock, the "tick", sees the kernel too, but fires only at the scheduler's tick. Both signal only a
 * thread that is running, on its way back to user code, so neither interrupts a wait. At each tick the
 * periods that were sampled are compared with the CPU clock, and what is owed is handed out. */
#pragma once

#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/sampler/user_time.h"
#include "base/clock.h"

/* Between two of the scheduler's ticks, on any kernel. */
#define LONGEST_TICK (10 * MILLISECOND)

/* Never assign the whole of it, which the compiler may begin by clearing. At any instruction the handler may
 * read `perf_was_used` to tell its own signal from the host's, and another thread may read `tick`. */
struct timers {
    int tick; /* the kernel's id of the POSIX timer */
    _Atomic uint64_t tick_interval;
    void *perf_page;  /* the mapping that keeps the perf event alive, or NULL */
    bool perf_is_new; /* its period is the random first one */
    bool perf_was_used, perf_failed;
    uint64_t period;       /* 0 while not sampling */
    uint64_t accounted;    /* the CPU time up to which weight has been handed out */
    uint64_t last_tick;    /* in CPU time */
    uint64_t last_user;    /* user_time_read at that tick */
    bool tick_was_dropped; /* since then, because the thread was busy */
    int64_t last_owed;
    uint32_t quiet_ticks; /* in a row, at which no more was owed than before */
    uint32_t surplus;     /* perf signals to skip: that clock runs on while a hypervisor has the processor */
    uint64_t deferred;    /* perf signals that came while the thread was busy or resting */
    uint64_t last_cost, rests_until;

    /* When the kernel throttles the task clock, the signals that arrive share the weight of
     * the missing ones. */
    struct user_time user_time;
    uint64_t held_back, held_back_a_signal; /* periods */
    uint32_t signals_since_tick;
};

/* The weight of a tick, in periods. */
struct tick_weights {
    uint64_t stack;
    uint64_t unplaced;  /* in the kernel, under no known stack */
    uint64_t held_back; /* what the next perf signals will carry beyond their own weight */
};

/* These may be called from any thread. The tick starts out silent. */
bool timers_init(struct timers *timers, pid_t tid);
void timers_deinit(struct timers *timers);
/* Arranges a signal at the thread's next scheduler tick. Returns false if the thread has exited. */
bool timers_poke(struct timers *timers);

bool timers_sent_tick(const siginfo_t *signal);
bool timers_sent_perf_signal(const struct timers *timers, const siginfo_t *signal);

/* The rest is for the thread itself. */
void timers_start(struct timers *timers, uint64_t period, bool with_perf);
/* With `stay_alert`, a slow tick keeps running. */
void timers_stop(struct timers *timers, bool stay_alert);
/* Stops all but the slow tick, and keeps accounting for CPU time. */
void timers_slow_down(struct timers *timers);

/* Records and returns the cost of a sample. If stacks are so deep that the handler would use more than a
 * quarter of the thread's time, signals are skipped and their weight goes to the next sample. */
uint64_t timers_charge(struct timers *timers, uint64_t start, uint64_t end);

uint64_t timers_weigh_perf_signal(struct timers *timers, uint64_t now);
/* Call it before the next two. If the thread has run for a long time without the signals that were due,
 * returns all CPU time not yet accounted for, in periods. No stack is known for that time. */
uint64_t timers_take_missed(struct timers *timers);
struct tick_weights timers_weigh_tick(struct timers *timers, bool from_kernel, bool is_throttled);
/* Returns all CPU time not yet accounted for, in periods, and marks it as accounted for. */
uint64_t timers_settle(struct timers *timers);

/* A number that changes whenever the thread is scheduled in, or 0 without a perf event. It saves a system
 * call: the kernel increments the seqlock in the perf event's page at each context switch. */
static inline uint32_t timers_switch_mark(const struct timers *timers)
{
    const volatile struct perf_event_mmap_page *page = timers->perf_page;
    return page ? page->lock : 0;
}
