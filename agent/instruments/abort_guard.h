/* Keeps a trace handler from crashing a LuaJIT older than 2023-09-21.
 *
 * To tell a handler of an abort, such a LuaJIT looks for a Lua frame, and runs off a stack that has none.
 * That can only happen as a builtin or a C function is entered: by a tail call from the host's callback, or
 * by the host itself after an error has cut a recording short. So while a trace is recorded, those entries of
 * the dispatch table lead through a gate that mutes trace events. If the recording goes on, a record event
 * follows at once, and unmutes them provided that there is a Lua frame. */
#pragma once

#include "agent/instruments/attachment.h"

/* True also if the VM does not say how old it is. */
bool abort_guard_is_needed(const struct lua_api *api, lua_State *state);

/* Puts the gate in or takes it out. LuaJIT takes it out too when the recording ends, so this must be repeated
 * for each. */
void abort_guard_set(const struct attachment *attachment, bool is_on);

/* For a handler of a record event, which is itself `own_levels` deep. */
bool abort_guard_is_stack_safe(const struct lua_api *api, lua_State *state, int own_levels);

/* LuaJIT then looks for the handlers of all events again. */
void unmute_events(const struct attachment *attachment);
