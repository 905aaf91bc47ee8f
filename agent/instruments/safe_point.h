/* Visits a VM to give it the instruments that are wanted, and take the others away. A safe point is a hook,
 * or a C function that Lua called. A visit raises no error and leaves the Lua stack as it was. */
#pragma once

#include "agent/sampler/instrument_state.h"

void safe_point_visit(struct host_lua *lua, lua_State *state);

/* For a VM whose libraries are still being opened: what needs them follows at the first bytecode. */
void safe_point_visit_new(struct host_lua *lua, lua_State *state);

/* What safe_point_request sets. */
void safe_point_hook(lua_State *state, lua_Debug *event);
