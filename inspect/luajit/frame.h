/* How LuaJIT 2.1 lays out a frame on the Lua stack. Slots are 8 bytes, and the stack grows upward.
 *
 *   GC64       [continuation][its PC]  [function][link]  | slot 0 ...
 *   otherwise  [continuation | its PC] [function | link] | slot 0 ...
 *                                                        ^ BASE
 *
 * The link is the caller's PC, whose bytecode says how far down the caller's frame lies, or else that
 * distance in bytes plus one of the types below. Only LUA_FRAME_CONTINUATION has the first two words. */
#pragma once

#include "inspect/luajit/value.h"

enum lua_frame_type {
    LUA_FRAME_C = 1,
    LUA_FRAME_CONTINUATION = 2,
    LUA_FRAME_VARARG = 3,
    LUA_FRAME_PROTECTED = 4, /* a flag */
    LUA_FRAME_PCALL = LUA_FRAME_CONTINUATION | LUA_FRAME_PROTECTED,
    LUA_FRAME_TYPE_MASK = 7,
};

/* Continuations that are numbers rather than code. */
enum {
    CONTINUATION_TAIL_CALL,
    CONTINUATION_FFI_CALLBACK
};

static inline bool link_is_pc(uint64_t link)
{
    return link % 4 == 0;
}

static inline bool link_is_to_c(uint64_t link)
{
    return link % 4 == LUA_FRAME_C;
}

/* How far below BASE each word lies. */
static inline int32_t link_slot_distance(const struct vm_layout *layout)
{
    return reference_size(layout);
}

static inline int32_t function_slot_distance(const struct vm_layout *layout)
{
    return 2 * link_slot_distance(layout);
}

static inline int32_t continuation_pc_distance(const struct vm_layout *layout)
{
    return 3 * link_slot_distance(layout);
}

static inline int32_t continuation_distance(const struct vm_layout *layout)
{
    return 4 * link_slot_distance(layout);
}
