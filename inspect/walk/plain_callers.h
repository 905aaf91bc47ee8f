/* The quick way through the commonest frames: those of Lua functions that have called. */
#pragma once

#include "inspect/walk/lua_stack.h"

/* Adds such frames below `position`, as lua_frame_step and lua_frame_describe would find them, and stops
 * before any other. Of the position, only base and link are kept up. */
void add_plain_callers(struct walk *walk, const struct activation *activation, struct lua_position *position);
