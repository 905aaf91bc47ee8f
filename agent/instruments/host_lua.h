/* Helpers that call or write to a VM. Use them only on the thread that runs the VM, outside the handler. */
#pragma once

#include "agent/sampler/instrument_state.h"
#include "inspect/luajit/value.h"

/* The copy of LuaJIT that created `state`, or NULL if ljprof cannot read and call that copy. */
struct host_lua *host_lua_of_state(lua_State *state);

/* The copy of LuaJIT that holds `code`, or else the first that is loaded. */
struct host_lua *host_lua_at(const void *code);

/* The copy of LuaJIT that called the current function. Only for functions that nothing else calls. */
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
