/* Walks the Lua frames of one activation, innermost first. inspect/luajit/frame.h has their layout. */
#pragma once

#include "inspect/luajit/frame.h"
#include "inspect/luajit/object.h"
#include "inspect/walk/walk.h"

/* A Lua frame. Its function and link are kept here too, because its stack slots may not hold them yet,
 * or any more. */
struct lua_position {
    vm_address base;
    uint64_t function; /* as stored on the stack; the thread, to leave the frame out */
    uint64_t link;
    vm_address pc; /* past the current bytecode, PC_OF_HEADER, or 0 */
};

enum {
    PC_OF_HEADER = 1,
    /* In bytes. LuaJIT's stacks have at most 65,500 slots, and a little more during an overflow. */
    MAX_LUA_STACK_SIZE = 1 << 20
};

/* The offset from the caller's base to the stack slot of the function that a call bytecode calls. */
static inline uint32_t call_slot_offset(uint32_t call)
{
    return (call >> 8 & 0xff) * 8;
}

/* Reads the frame's stack slots. The PC is left unknown. */
struct lua_position lua_frame_at(struct reader *reader, const struct vm_layout *layout, vm_address base);

/* Returns false unless the position has a valid function.
 * A PC that does not fit it gives POSITION_UNKNOWN. */
bool lua_frame_describe(struct reader *reader, const struct vm_layout *layout,
                        const struct lua_position *position, struct frame *out);

/* Errors and FFI metamethods push frames that hold the thread in place of a function. */
bool lua_frame_is_dummy(const struct activation *activation, const struct lua_position *position);

enum lua_step {
    LUA_STEP_FAILED,
    LUA_STEP_TO_CALLER,
    LUA_STEP_TO_VARARG,   /* to the frame that the same function was first called with */
    LUA_STEP_TO_REPLACED, /* to the frame of a builtin that ends in a tail call */
    LUA_STEP_TO_C         /* to the frame that was running when C entered the VM; only its base is set */
};

enum lua_step lua_frame_step(struct reader *reader, const struct vm_layout *layout,
                             struct lua_position *position);

/* Whether the link leads to a valid frame. */
bool lua_frame_has_caller(struct reader *reader, const struct vm_layout *layout,
                          struct lua_position position);

/* Adds the frames below `top`, down to the one that C called. Returns the base of the frame below that,
 * or 0 after adding a FRAME_UNKNOWN. */
vm_address lua_stack_walk_callers(struct walk *walk, const struct activation *activation,
                                  struct lua_position top);
