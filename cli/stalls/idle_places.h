/* In wall mode: whether a blocked thread waits for its next piece of work, or is held up in the middle of
 * one. Nothing in a stack says so. But a main loop returns to its wait throughout the run, and from near the
 * root of the stack. */
#pragma once

#include "cli/profile/profile.h"

struct idle_places {
    const struct profile *profile;
    ARRAY(struct wait_place) places;
    struct key_table by_stack;
};

void idle_places_init(struct idle_places *idle, struct profile *profile);
void idle_places_deinit(struct idle_places *idle);

/* For the stack of a blocked sample. */
bool is_idle_place(const struct idle_places *idle, capture_id thread, capture_id stack);
