/* The arguments and local variables of a stack's Lua frames. */
#pragma once

#include <jansson.h>

#include "contract/vm_description.h"
#include "inspect/walk/stack.h"

/* Finds the base of each FRAME_LUA, for a thread that is held still. Other frames get 0. */
void find_frame_bases(struct reader *reader, const struct stack *stack, vm_address bases[STACK_MAX_FRAMES]);

/* One item for each FRAME_LUA, innermost first: a list of variables, or null where they are not known. */
json_t *read_locals(struct reader *reader, const struct stack *stack, const vm_address *bases,
                    const struct vm_description *description);

/* A trace keeps its variables in registers. But the arguments that its outermost function never
 * assigns to are still in their stack slots. Returns those and that function's line, or NULL if the
 * stack has no trace. */
json_t *read_trace_arguments(struct reader *reader, const struct stack *stack,
                             const struct vm_description *description, uint32_t *defined_at);
