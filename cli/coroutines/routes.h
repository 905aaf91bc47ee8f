/* The paths through a heap that have led to coroutines.
 *
 * Addresses would not do: a scheduler makes a new record for each wait, and a new queue for each round. So a
 * route is made of steps, each a kind of reference: "the table under the key `timers`", "any table in such a
 * table", "upvalue 2 of this function". To follow only these costs as much as there are coroutines. */
#pragma once

#include <stdbool.h>

#include "base/allocate.h"
#include "cli/support/key_table.h"

struct route_step {
    uint64_t id;
    uint64_t holder;       /* the step that led to the object that has this reference */
    uint64_t family;       /* for a named key, the step that stands for any key of the holder; else 0 */
    bool makes_collection; /* the holder is worth reading however large it is */
};

/* Initialise it to zero. */
struct routes {
    struct key_table steps;
    /* The number of further searches that also read the stacks of waiting coroutines. Those are many, and few
     * hold the only reference to another coroutine. */
    uint32_t stack_searches;
};

bool routes_follow(const struct routes *routes, uint64_t step);
bool routes_is_collection(const struct routes *routes, uint64_t step);

/* Returns whether the step was new. */
bool routes_add(struct routes *routes, const struct route_step *step);
void routes_deinit(struct routes *routes);

/* The steps by which a survey has reached its objects, as a tree. Trail 0 is the empty one. */
struct trails {
    ARRAY(struct trail {
        struct route_step step;
        uint32_t before;
    })
    list;
    struct key_table index;
};

uint32_t trails_extend(struct trails *trails, uint32_t trail, const struct route_step *step);
/* Adds each step of the trail. Returns whether any was new. */
bool routes_learn(struct routes *routes, const struct trails *trails, uint32_t trail);
void trails_clear(struct trails *trails);
void trails_deinit(struct trails *trails);
