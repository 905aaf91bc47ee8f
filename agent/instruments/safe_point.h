/* A visit installs the wanted instruments in a VM and removes the others. A safe point is a hook, or a C
 * function that Lua called. A visit raises no error and leaves the Lua stack as it was. */
#pragma once

#include "agent/sampler/instrument_state.h"

void safe_point_visit(struct host_lua *lua, lua_State *state);

/* For a VM that is still opening its libraries. Instruments that need them are added at
 * the first bytecode. */
void safe_point_visit_new(struct host_lua *lua, lua_State *state);

/* The hook that safe_point_request sets. */
void safe_point_hook(lua_State *state, lua_Debug *event);
