/* Splits a thread's CPU time into user and kernel time, using the kernel's tick-based accounting. The perf
 * task clock signals only in user code, but time without a signal counts as kernel time only as far as that
 * accounting agrees. Async-signal-safe. All times are nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread_clocks {
    uint64_t cpu;          /* exact */
    uint64_t user, ticked; /* whole ticks: those in user code, and all */
};

/* The last few seconds. */
struct user_time {
    struct thread_clocks start;
    uint64_t charged_to_kernel;
    bool is_too_early;      /* to trust kernel time that no tick has seen */
    bool signals_are_short; /* much user time has passed without a signal */
};

/* Of the calling thread. */
uint64_t user_time_read(void);
uint64_t ticked_time_read(void);

void user_time_init(struct user_time *time, struct thread_clocks now);

/* How much of the time that had no signal was spent in user code. Without `expects_shortage`, only a large
 * amount is believed. The caller adds what it then charges to the kernel to charged_to_kernel. */
uint64_t user_time_unsignalled(struct user_time *time, struct thread_clocks now, uint64_t without_signal,
                               bool expects_shortage);
