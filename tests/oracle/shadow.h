/* The true native stack, kept by watching calls and the stack pointer. Async-signal-safe. */
#pragma once

#include <lua.h>

#include "inspect/walk/stack.h"
#include "tests/oracle/step.h"

struct shadow_call {
    vm_address level; /* see struct call_change */
    vm_address slot;  /* where the return address lies, or 0 */
    vm_address return_address;
    enum code_area caller_area;
    /* The last checkpoint before the call, and whether a trace has run since. */
    uint64_t checkpoint_number;
    lua_State *thread;
    stack_id stack;
    bool follows_trace;
};

void shadow_push(struct shadow_call call);

/* The innermost call's return address has been put there. */
void shadow_note_slot(vm_address slot);

/* Pops the calls that have ended. Returns how many, and the outermost of them. */
uint32_t shadow_pop(vm_address lowest_level, struct shadow_call *outermost);

/* The stack of whoever resumed `thread`, or 0. */
stack_id shadow_resumer(const lua_State *thread);

/* Returns 0 if the walked stack has the true native frames, each in its place among the Lua frames, or else
 * the number of the first that it has not. The frames of the interpreter and of traces give way to Lua
 * frames. */
uint32_t shadow_check(const struct stack *stack, const struct step *step, uint64_t checkpoint_number);
