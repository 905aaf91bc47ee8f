/* Iterates over the frames on one lua_State's stack, outward from a known one, with the walker's steps. It
 * needs no native stack, so it works for a coroutine that is not running. */
#pragma once

#include "inspect/walk/lua_stack.h"

struct thread_frames {
    struct reader *reader;
    const struct vm_layout *layout;
    vm_address thread, bottom;
    struct lua_position position; /* of the frame that was given last */
    bool has_begun;
    bool is_broken; /* it ended before the stack's bottom */
};

/* `stack` is the stack's first slot, and `base` is the frame to start from. */
struct thread_frames thread_frames_from(struct reader *reader, const struct vm_layout *layout,
                                        vm_address thread, vm_address stack, vm_address base);

/* Returns false at the end. A Lua function that comes first, or that C has interrupted, has no position. */
bool thread_frames_next(struct thread_frames *frames, struct frame *out);
