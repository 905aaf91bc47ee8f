/* --precise: in the profile mode of jit.p's "f", the JIT puts a guard, and so a snapshot, wherever a trace
 * enters or leaves a function. The guard tests a flag that ljprof never sets. */
#pragma once

#include "agent/instruments/attachment.h"

/* Each flushes the traces that were compiled the other way. */
void precise_install(struct attachment *attachment, lua_State *state);
void precise_remove(struct attachment *attachment, lua_State *state);
