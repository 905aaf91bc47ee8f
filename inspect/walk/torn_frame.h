/* LuaJIT's C code rewrites a live frame in three places, and for a few instructions its stack slots are
 * inconsistent: in a builtin that ends in a tail call and in a trace exit, both without GC64, and in the
 * trace recorder when it stitches. */
#pragma once

#include "inspect/walk/lua_stack.h"

/* If the innermost frame is in such a state, takes its link and function from where they were put aside. */
void mend_torn_frame(const struct walk *walk, const struct activation *activation, struct lua_position *top);
