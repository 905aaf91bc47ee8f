/* Listens to LuaJIT's trace events, for --jit-events, --perf-map and --jitdump.
 *
 * A VM has only one handler per event, so ours replaces the host's and forwards every event to it. To keep
 * ours installed, we replace the C function behind jit.attach. The function object stays the same, so the
 * host's references to it are covered too. */
#pragma once

#include "agent/instruments/attachment.h"

/* The attachment must be on top of the stack. */
void trace_events_install(struct attachment *attachment, lua_State *state);
