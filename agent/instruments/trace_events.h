/* Listens to LuaJIT's trace events, for --jit-events, --perf-map and --jitdump.
 *
 * A VM has room for one handler of each event. Ours takes that room and passes every event on to the host's.
 * To keep it there, the C function behind jit.attach is replaced; the Lua function stays the same object, so
 * copies that the host has made follow too. */
#pragma once

#include "agent/instruments/attachment.h"

/* The attachment must be on top of the stack. */
void trace_events_install(struct attachment *attachment, lua_State *state);
