/* The fast path for the most common frames: Lua functions that are in a call. */
#pragma once

#include "inspect/walk/lua_stack.h"

/* Adds such frames below `position`, as lua_frame_step and lua_frame_describe would find them, and stops
 * before any other. Updates only the position's base and link. */
void add_plain_callers(struct walk *walk, const struct activation *activation, struct lua_position *position);
