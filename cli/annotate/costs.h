/* The weight of the selected samples, by function and trace, and by places within them. */
#pragma once

#include "cli/profile/profile.h"

enum cost_kind {
    COST_FUNCTION,
    COST_LINE,     /* of a Lua function */
    COST_POSITION, /* a Lua function's bytecode, or a native one's address */
    COST_TRACE,
    COST_TRACE_OFFSET,
    COST_TRACE_EXIT,
};

/* A Lua function's own time includes the builtins, C functions and VM work that it causes, as in
 * `report --lines`. Machine code's own time is that of its own instructions. */
struct cost {
    uint64_t own;
    uint64_t total; /* with all that it calls; recursion counts once */
    uint64_t own_states[VM_STATE_COUNT];
    size_t last_stack;
};

struct costs {
    struct key_table index;
    ARRAY(struct cost) items;
};

/* `functions` says for each function of the catalog whether to count it.
 * If it is NULL, traces are counted. */
void costs_init(struct costs *costs, struct profile *profile, const bool *functions);
void costs_deinit(struct costs *costs);

/* `place` is 0 for a whole function or trace. */
struct cost cost_of(const struct costs *costs, enum cost_kind kind, capture_id owner, uint64_t place);
/* The sum over `size` places. */
struct cost cost_of_range(const struct costs *costs, enum cost_kind kind, capture_id owner, uint64_t start,
                          uint64_t size);
