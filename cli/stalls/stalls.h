/* The slow moments of a profile, and their causes. A stall is a long stretch, for which a thread worked
 * without going back to wait, or a slow instance of a zone. The report, the page and the exports all take
 * them from here. Times are nanoseconds since the profile's start. */
#pragma once

#include "cli/stalls/frame_paths.h"

/* What a stall is compared with: one thread's stretches, or one zone's instances. */
struct stall_series {
    uint64_t count;
    uint64_t usual;     /* the median length */
    uint64_t threshold; /* from this length on, one stands out; UINT64_MAX if none can */
    bool is_guessed;    /* the capture does not tell waiting from being preempted */
};

struct stall {
    uint64_t start, length;
    capture_id thread;
    capture_id zone;   /* 0 for a stretch */
    uint64_t instance; /* of that zone */
    bool stands_out;
    bool is_at_edge; /* in the thread's start-up, or its last stretch */
    /* Of its samples, whatever the filters say; then those that they leave. */
    uint64_t weight, blocked_weight, gc_weight;
    uint64_t weight_in_range, selected_weight;
    uint32_t path;  /* the frames that account for most of it */
    uint32_t group; /* an index in stalls.groups */
};

enum stall_cause {
    CAUSE_CODE,
    CAUSE_COLLECTOR,   /* under whichever function happened to allocate */
    CAUSE_NOT_RUNNING, /* little of it was sampled */
};

/* The selected stalls that have one cause. */
struct stall_group {
    enum stall_cause cause;
    uint32_t path; /* of Lua frames, unless there are none */
    /* How many frames at the end of `path` hardly run at other times. */
    uint32_t unusual_frames;
    const struct stall *longest;
    uint64_t count, shortest, total_length, weight, selected_weight;
    bool is_finding;
};

struct stalls {
    struct profile *profile;
    uint64_t period, resolution; /* the second is the longest time between two samples of a busy thread */
    bool of_zones;
    struct stall_series *series; /* by zone, or by thread */
    ARRAY(struct stall) all;     /* by thread and start */
    struct key_table by_instance;
    struct frame_paths paths;
    ARRAY(struct stall *) selected;   /* by the filters, longest first */
    ARRAY(struct stall_group) groups; /* those that stand out first, then by their total length */
};

/* Whether weights are time. */
bool profile_has_stalls(const struct profile *profile);

/* Finds all that stand out. With `and_longest`, also the longest few that do not. */
void stalls_init_stretches(struct stalls *stalls, struct profile *profile, bool and_longest);
/* The same for the zones that --zone names, or else for the outermost ones that recur. */
void stalls_init_zones(struct stalls *stalls, struct profile *profile, bool and_longest);
void stalls_deinit(struct stalls *stalls);

/* The stall that a sample is part of, or NULL. */
struct stall *stall_of_sample(const struct stalls *stalls, const struct profile_sample *sample);

static inline const struct stall_series *series_of_stall(const struct stalls *stalls,
                                                         const struct stall *stall)
{
    return &stalls->series[stalls->of_zones ? stall->zone : stall->thread];
}
