/* Keeps a trace event handler from crashing a LuaJIT older than 2023-09-21.
 *
 * To report an abort, such a LuaJIT looks for a Lua frame, and runs off the end of a stack that has none.
 * That can only happen on entry to a builtin or a C function: by a tail call from the host's callback, or by
 * the host itself after an error has interrupted trace recording. So while a trace is being recorded, those
 * entries of the dispatch table point to a stub, the "gate", that mutes trace events. If trace recording
 * continues, a record event follows at once, and our handler unmutes them if there is a Lua frame. */
#pragma once

#include "agent/instruments/attachment.h"

/* Also true if the VM's version is unknown. */
bool abort_guard_is_needed(const struct lua_api *api, lua_State *state);

/* Installs or removes the gate. LuaJIT also removes it when trace recording ends, so call this
 * for each trace. */
void abort_guard_set(const struct attachment *attachment, bool is_on);

/* Call it from a record event handler. `own_levels` is the number of Lua stack levels that
 * the handler uses. */
bool abort_guard_is_stack_safe(const struct lua_api *api, lua_State *state, int own_levels);

/* Invalidates the VM's event mask, so that LuaJIT looks up the handler of every event again. */
void unmute_events(const struct attachment *attachment);
