/* Stacks of Lua functions, builtins and C functions, each kept once, so that equal stacks have equal numbers.
 * The table is shared with forked children. Nothing here calls malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "contract/vm_description.h"

typedef uint32_t stack_id; /* 0 is the empty stack */

enum function_kind {
    FUNCTION_LUA,
    FUNCTION_BUILTIN,
    FUNCTION_C
};

#define LINE_UNKNOWN (-1)

struct stack_frame {
    uint64_t function; /* a hash of the chunk's name and the first line, a builtin's id, or an address */
    enum function_kind kind;
    int32_t first_line, line;
};

struct stack_node {
    struct stack_frame frame;
    stack_id caller;
    uint32_t depth;
};

void stacks_init(void);

struct stack_frame lua_function_frame(const char *chunk_name, int32_t first_line, int32_t line);

stack_id stack_push(stack_id caller, struct stack_frame frame);
const struct stack_node *stack_top(stack_id stack);

/* Its outermost `depth` frames. */
stack_id stack_prefix(stack_id stack, uint32_t depth);

/* The frames of `stack` above `depth`, put on `base`. */
stack_id stack_rebase(stack_id stack, uint32_t depth, stack_id base);

/* Its innermost frames, as "12@14 > pcall > 3@5": a Lua function by its first and its current line. */
void stack_describe(stack_id stack, const struct vm_description *vm, char *out, size_t size);

/* Ends the process: the oracle itself cannot go on. */
_Noreturn void give_up(const char *why);

/* Zeroed, and shared with forked children. */
void *map_shared(size_t size);
