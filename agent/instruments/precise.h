/* --precise: in the profile mode of jit.p's "f", the JIT puts a guard, and so a snapshot, wherever a trace
 * enters or leaves a function. The guard tests a flag that ljprof never sets. */
#pragma once

#include "agent/instruments/attachment.h"

/* Both flush the traces that were compiled in the other mode. */
void precise_install(struct attachment *attachment, lua_State *state);
void precise_remove(struct attachment *attachment, lua_State *state);
