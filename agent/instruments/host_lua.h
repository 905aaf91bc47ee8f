/* Calling and writing to a VM. All of it is for a thread that is running that VM, outside the handler. */
#pragma once

#include "agent/sampler/instrument_state.h"
#include "inspect/luajit/value.h"

/* The copy of LuaJIT that made `state`, or NULL if it is none that ljprof can read and call. */
struct host_lua *host_lua_of_state(lua_State *state);

/* The copy of LuaJIT that holds `code`, or else the first that is loaded. */
struct host_lua *host_lua_at(const void *code);

/* For a function that only LuaJIT calls: which copy did. */
#define CALLING_LUA() host_lua_at(__builtin_return_address(0))

/* A member of an object that is known to be alive. */
static inline void *vm_member(vm_address object, int32_t offset)
{
    return (void *)member(object, offset);
}

static inline vm_address vm_reference(const struct vm_layout *layout, vm_address object, int32_t offset)
{
    return load_ref(layout, vm_member(object, offset));
}

static inline vm_address vm_global(const struct host_lua *lua, lua_State *state)
{
    return vm_reference(lua->layout, (vm_address)state, lua->layout->thread.global);
}

/* Pushes the member `name` of the jit module, or nil. Runs no metamethod of the host's modules. */
void push_jit_member(const struct lua_api *api, lua_State *state, const char *name);

/* Pushes a metatable whose only member is this __gc. */
void push_finalizing_metatable(const struct lua_api *api, lua_State *state, lua_CFunction finalizer);
