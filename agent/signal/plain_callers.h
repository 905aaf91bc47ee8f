/* The quick way through the commonest frames: those of Lua functions that have called. */
#pragma once

#include "agent/signal/lua_stack.h"

/* Adds such frames below `position`, as lua_frame_step and lua_frame_describe would find them, and stops
 * before any other, or one below `lowest`. Only base and link are kept up. The slots from there on must be
 * intact: what their frames refer to is then live, since the collector marks or clears every slot. */
void add_plain_callers(struct walk *walk, const struct activation *activation, vm_address lowest,
                       struct lua_position *position);
