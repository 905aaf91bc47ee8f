#include "agent/instruments/host_lua.h"

/* Identifies the build by the VM's dispatch table, which points into that build's interpreter. */
struct host_lua *host_lua_of_state(lua_State *state)
{
    struct reader reader;
    reader_init_self(&reader, false);
    for (unsigned i = 0; i < TARGET_MAX_VM_BUILDS; i++) {
        struct host_lua *lua = &instrument_state.luas[i];
        const struct vm_build *build = lua->build;
        if (!build || !build->interpreter_start)
            continue;
        const struct vm_layout *layout = lua->layout;
        vm_address global = read_ref(&reader, layout, member((vm_address)state, layout->thread.global));
        vm_address handler = read_u64(&reader, member(global, layout->global.dispatch));
        if (handler >= build->module_start && handler < build->module_end)
            return lua;
    }
    return NULL;
}

struct host_lua *host_lua_at(const void *code)
{
    struct host_lua *first = NULL;
    for (unsigned i = 0; i < TARGET_MAX_VM_BUILDS; i++) {
        struct host_lua *lua = &instrument_state.luas[i];
        const struct vm_build *build = lua->build;
        if (!build || !build->interpreter_start)
            continue;
        if ((vm_address)code >= build->module_start && (vm_address)code < build->module_end)
            return lua;
        if (!first)
            first = lua;
    }
    return first;
}

/* Replaces the value on top with its member `name`, or with nil if it is no table. */
static void replace_with_member(const struct lua_api *api, lua_State *state, const char *name)
{
    if (api->type(state, -1) == LUA_TTABLE) {
        api->pushstring(state, name);
        api->rawget(state, -2);
    } else {
        api->pushnil(state);
    }
    api->insert(state, -2);
    api->settop(state, -2);
}

void push_jit_member(const struct lua_api *api, lua_State *state, const char *name)
{
    api->getfield(state, LUA_REGISTRYINDEX, "_LOADED");
    replace_with_member(api, state, "jit");
    replace_with_member(api, state, name);
}

void push_finalizing_metatable(const struct lua_api *api, lua_State *state, lua_CFunction finalizer)
{
    api->createtable(state, 0, 1);
    api->pushcclosure(state, finalizer, 0);
    api->setfield(state, -2, "__gc");
}
