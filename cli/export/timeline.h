/* The selected samples, thread by thread and in the order of time. */
#pragma once

#include "cli/profile/profile.h"

struct timed_sample {
    uint64_t time; /* nanoseconds from the profile's start to the end of what the sample stands for */
    uint64_t weight;
    capture_id thread;
    uint32_t node;
    uint32_t paint; /* enum paint */
};

/* One thread's samples. There is at least one. */
struct thread_run {
    const struct timed_sample *samples;
    size_t count;
    uint64_t weight;
};

struct timeline {
    ARRAY(struct timed_sample) samples;
    ARRAY(struct thread_run) threads; /* the heaviest first */
};

void timeline_init(struct timeline *timeline, struct profile *profile);
void timeline_deinit(struct timeline *timeline);
