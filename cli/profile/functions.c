#include "cli/profile/functions.h"

#include <stdlib.h>

struct function_weights *weigh_functions(const struct profile *profile)
{
    const struct profile_node *nodes = profile->nodes.items;
    struct function_weights *functions = allocate(profile->frames.count, sizeof *functions);
    size_t *last_counted = allocate(profile->frames.count, sizeof *last_counted);
    for (size_t number = 1; number <= profile->stacks.count; number++) {
        const struct profile_stack *stack = &profile->stacks.items[number - 1];
        uint64_t off_cpu = stack->off_cpu ? stack->weight : 0;
        struct function_weights *leaf = &functions[nodes[stack->node].frame];
        leaf->self += stack->weight;
        leaf->self_states[stack->state] += stack->weight;
        leaf->self_off_cpu += off_cpu;
        for (uint32_t node = stack->node; node; node = nodes[node].parent) {
            uint32_t frame = nodes[node].frame;
            if (last_counted[frame] == number)
                continue;
            last_counted[frame] = number;
            functions[frame].total += stack->weight;
            functions[frame].total_states[stack->state] += stack->weight;
            functions[frame].total_off_cpu += off_cpu;
        }
    }
    free(last_counted);
    return functions;
}

uint64_t *weigh_nodes(const struct profile *profile)
{
    uint64_t *weights = allocate(profile->nodes.count, sizeof *weights);
    for (size_t i = 0; i < profile->stacks.count; i++)
        weights[profile->stacks.items[i].node] += profile->stacks.items[i].weight;
    for (size_t node = profile->nodes.count; node-- > 1;)
        weights[profile->nodes.items[node].parent] += weights[node];
    return weights;
}

uint32_t *find_lua_frames(const struct profile *profile)
{
    uint32_t *frames = allocate(profile->nodes.count, sizeof *frames);
    for (size_t i = 1; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        frames[i] = profile->frames.items[node->frame].kind == CAPTURE_FUNCTION_LUA ? node->frame
                                                                                    : frames[node->parent];
    }
    return frames;
}
