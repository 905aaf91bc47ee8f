/* Catches a VM before its first bytecode.
 *
 * Opening the package library asks libc for LUA_CPATH. That happens in a C function called from Lua, so it is
 * a safe point, and it also works with a statically linked LuaJIT. A VM that never opens that library is
 * found by a sample. */
#pragma once

#include "agent/sampler/instrument_state.h"

typedef void new_vm_visitor(struct host_lua *lua, lua_State *state);

/* Has this LuaJIT report each VM that it makes from now on. All share one visitor. */
void new_vm_watch(struct host_lua *lua, new_vm_visitor *visit);
