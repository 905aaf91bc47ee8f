/* Each thread's samples in the order of time, without holding them all. */
#pragma once

#include "cli/profile/profile.h"

struct thread_sample {
    uint64_t time, weight;
    capture_id stack;
    uint32_t waits; /* as in struct capture_sample */
    uint32_t flags; /* enum capture_sample_flag */
};

typedef void thread_sample_visitor(void *context, capture_id thread, const struct thread_sample *sample);

/* Visits the samples that show a selected thread, whatever the other filters say. Time can still go back
 * where captures of one process were named out of order. */
void each_sample_in_thread_order(struct profile *profile, thread_sample_visitor *visit, void *context);
