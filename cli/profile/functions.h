/* Weights added up by frame and by node. */
#pragma once

#include "cli/profile/profile.h"

struct function_weights {
    uint64_t self, total; /* recursion counts once in the total */
    uint64_t self_states[VM_STATE_COUNT], total_states[VM_STATE_COUNT];
    uint64_t self_off_cpu, total_off_cpu;
};

/* These three return an array, which the caller frees. By frame: */
struct function_weights *weigh_functions(const struct profile *profile);
/* By node, the weight in it and under it. */
uint64_t *weigh_nodes(const struct profile *profile);
/* By node, the innermost Lua frame at or above it, or 0. */
uint32_t *find_lua_frames(const struct profile *profile);
