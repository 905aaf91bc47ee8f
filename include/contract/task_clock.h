/* The perf event behind the sampling signal. The recorder and `doctor` test with the same call that
 * the agent makes. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Overflows every `period` nanoseconds that this thread runs, unless it is then in the kernel.
 * Returns a descriptor, or -1 and errno. Async-signal-safe. */
static inline int task_clock_open(uint64_t period)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = period,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}
