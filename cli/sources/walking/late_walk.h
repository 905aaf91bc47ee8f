/* Keeps a stop short. Most pages of a walk hold functions, prototypes and traces, which do not change while
 * they live. So only the stacks and the VM's state are copied while the thread is stopped, and the walk comes
 * after it. That is sound if the collector cannot have freed anything that was on the stack, which is
 * checked. A thread for which the check fails is walked during its stops for a while. */
#pragma once

#include "cli/sources/walking/process_walker.h"

/* One for each thread. Initialise it to zero. */
struct late_walk {
    page_list early_pages, late_pages; /* that the last walk read during the stop, and after it */
    unsigned wait, next_wait;          /* in samples, until the next late walk */
    unsigned successes;                /* since the last failure */

    /* Of the latest stop. */
    struct registers registers;
    struct walk_survey survey;
    struct collector_state {
        uint64_t heap_size;
        uint8_t white, phase;
    } collector;
    struct address_range stacks[SURVEY_MAX_ACTIVATIONS + 1];
    size_t stack_count;
    uint8_t trace_code[64]; /* around survey.trace_pc */
    uint64_t time;
};

void late_walk_deinit(struct late_walk *late);

/* Repeats the last stop's work just before the next stop, to warm the caches. After a sleep, cache misses
 * would be most of the pause. */
void late_walk_rehearse(struct late_walk *late, struct process_walker *walker);

/* While the thread is stopped. If it returns false, walk now, with process_walker_walk. */
bool late_walk_prepare(struct late_walk *late, struct process_walker *walker,
                       const struct registers *registers, struct zone_roots zones);

/* After the stop: walks and encodes, as process_walker_walk does. Returns false, and leaves no records,
 * unless the result is sure to be that of the stop. */
bool late_walk_finish(struct late_walk *late, struct process_walker *walker,
                      const struct registers *registers, enum stack_mode mode, struct zone_roots zones);
