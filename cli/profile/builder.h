/* What the files of cli/profile/ share. */
#pragma once

#include "cli/profile/profile.h"

enum match {
    MATCH_FOCUS = 1 << 0,
    MATCH_IGNORE = 1 << 1,
    MATCH_UNKNOWN = 1 << 2,
};

/* All that a sample needs of its stack, together: a look-up costs a cache miss. */
struct stack_facts {
    capture_id lua_location;
    capture_id trace_stack; /* its part that ends in the function that the innermost trace runs in */
    uint32_t plain_path;    /* its node plus one, where there are no splits; 0 until it is known */
    uint32_t last_tally;    /* the item of profile.stacks that its last sample went to */
    uint8_t matches;
    bool is_idle;                      /* coroutines wait there all along; see find_idle_stacks() */
    bool is_internal, calls_internals; /* of its innermost frame */
};

struct profile_builder {
    /* frames.c */
    struct key_table frames_by_label;
    struct key_table added_frames;
    struct key_table variants;       /* how many Lua functions have asked for a label */
    ARRAY(uint32_t) function_frames; /* by function */
    ARRAY(uint8_t) frame_matches;    /* by frame */
    struct key_table thread_names;   /* how many threads have a name */

    /* paths.c */
    struct key_table children;
    struct key_table paths; /* the node plus one, for a stack under splits */
    ARRAY(struct stack_facts) stack_facts;
    ARRAY(uint8_t) node_matches;
    ARRAY(capture_id) pending;

    /* filter.c */
    ARRAY(bool) thread_passes, zone_passes;
    struct key_table slow_instances;
    bool has_timed_zones;

    /* samples.c */
    struct key_table stacks;
    uint64_t first_position; /* in the file */
};

/* Called in this order, once the catalog is loaded. */
void frames_prepare(struct profile *profile);
void paths_prepare(struct profile *profile);
void filter_prepare(struct profile *profile);

/* The frame that a split adds for a thing: an id of the catalog, or a state. A line's thing is a location. */
uint32_t frame_of_split(struct profile *profile, enum split split, uint32_t thing);
uint32_t frame_of_marker(struct profile *profile, const char *label);

/* Returns the node of the sample's stack. */
uint32_t path_of_sample(struct profile *profile, const struct capture_sample *sample);

/* --focus and --ignore. */
bool path_passes(const struct profile *profile, const struct capture_sample *sample, uint32_t node);

/* Clears thread_passes for the processes that only waited, if another ran Lua. */
void leave_out_bystanders(struct profile *profile);
/* Every filter but those two, and --live. */
bool filter_passes(const struct profile *profile, const struct capture_sample *sample, uint64_t time);

/* Fills the profile's totals, counters and stacks. */
void count_samples(struct profile *profile);

/* The header's, unless that is missing or absurd. */
uint32_t frequency_of(const struct capture_file *file);
