/* Tries the perf task clock in a child, since a seccomp filter may kill for it. The first perf event on a
 * machine takes the kernel some 10 ms; the child absorbs that delay, so that the host does not. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct perf_probe {
    pid_t child; /* 0 once the answer is in */
    int error;   /* 0, or the errno for why perf is unavailable */
};

void perf_probe_start(struct perf_probe *probe);
/* Returns whether the answer is in. */
bool perf_probe_poll(struct perf_probe *probe, bool wait);

/* An error message with advice. The caller frees it. */
char *perf_denial_text(int error);

/* The most samples a second that the POSIX timer gives. */
unsigned scheduler_frequency(void);
