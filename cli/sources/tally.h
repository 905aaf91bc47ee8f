/* Counts of what the rings have delivered, and of what it cost the handler. */
#pragma once

#include "contract/session.h"

struct ring_tally {
    struct ring_counts counts;
    uint64_t weight;
    uint64_t damaged;
    struct ring_counts pauses; /* of threads that were stopped from outside, in the handler's fields */
    uint64_t longest_pause;
    uint64_t helper_cpu_nanoseconds; /* of the guardian */
};

void ring_tally_add(struct ring_tally *sum, const struct ring_tally *more);

/* Adds what has come between two readings of a ring's counts. */
void ring_counts_add(struct ring_counts *sum, const struct ring_counts *now,
                     const struct ring_counts *before);

uint64_t handler_calls(const struct ring_counts *counts);
/* The time, in nanoseconds, that this share of the calls stayed within. */
uint64_t handler_percentile(const struct ring_counts *counts, double share);
