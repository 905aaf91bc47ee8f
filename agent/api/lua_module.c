/* The native half of ljprof.lua, which has checked every argument. */
#include "agent/instruments/attach.h"
#include "agent/instruments/safe_point.h"
#include "agent/instruments/zones.h"
#include "agent/lifecycle/control.h"
#include "ljprof/ljprof.h"

enum {
    MAX_OPTIONS = 64
};

static int push_outcome(struct host_lua *lua, lua_State *state, bool succeeded,
                        const struct ljprof_error *error)
{
    safe_point_visit(lua, state);
    if (succeeded) {
        lua->api.pushboolean(state, true);
        return 1;
    }
    lua->api.pushnil(state);
    lua->api.pushstring(state, error->message);
    return 2;
}

/* The Lua arguments are strings of the form "name=value". */
static int start(lua_State *state)
{
    struct host_lua *lua = CALLING_LUA();
    const char *options[MAX_OPTIONS + 1] = {0};
    for (int i = 0; i < MAX_OPTIONS && i < lua->api.gettop(state); i++)
        options[i] = lua->api.tolstring(state, i + 1, NULL);
    struct ljprof_error error;
    return push_outcome(lua, state, ljprof_start(options, &error), &error);
}

static int stop(lua_State *state)
{
    struct ljprof_error error;
    return push_outcome(CALLING_LUA(), state, ljprof_stop(&error), &error);
}

static void set_number(const struct lua_api *api, lua_State *state, const char *name, uint64_t value)
{
    api->pushnumber(state, (double)value);
    api->setfield(state, -2, name);
}

static int counters(lua_State *state)
{
    const struct lua_api *api = &CALLING_LUA()->api;
    struct ljprof_counters now;
    ljprof_get_counters(&now);
    api->createtable(state, 0, 4);
    set_number(api, state, "samples", now.samples);
    set_number(api, state, "overruns", now.overruns);
    set_number(api, state, "lost", now.lost);
    api->createtable(state, 0, VM_STATE_COUNT);
    for (unsigned i = 0; i < VM_STATE_COUNT; i++)
        set_number(api, state, vm_state_name((enum vm_state)i), now.states[i]);
    api->setfield(state, -2, "states");
    return 1;
}

/* These three are for a VM that has no FFI or no JIT. Their arguments match the functions in zones.h. */
static struct zone_table *zones_of(const struct lua_api *api, lua_State *state)
{
    return &((struct attachment *)api->touserdata(state, LUA_FIRST_UPVALUE))->zones;
}

static int push(lua_State *state)
{
    const struct lua_api *api = &CALLING_LUA()->api;
    size_t length = 0;
    const char *name = api->tolstring(state, 2, &length);
    api->pushnumber(state, zone_table_push(zones_of(api, state), name ? name : "", length));
    return 1;
}

static int pop(lua_State *state)
{
    zone_table_pop(zones_of(&CALLING_LUA()->api, state));
    return 0;
}

static int pop_to(lua_State *state)
{
    const struct lua_api *api = &CALLING_LUA()->api;
    zone_table_pop_to(zones_of(api, state), (int32_t)api->tonumber(state, 2));
    return 0;
}

/* Returns nothing in a VM that ljprof cannot read or call. */
__attribute__((visibility("default"))) int luaopen_ljprof_native(lua_State *state);

int luaopen_ljprof_native(lua_State *state)
{
    static const struct {
        const char *name;
        lua_CFunction function;
    } functions[] = {{"start", start}, {"stop", stop}, {"counters", counters},
                     {"push", push},   {"pop", pop},   {"pop_to", pop_to}};

    agent_find_builds();
    struct host_lua *lua = host_lua_of_state(state);
    struct attachment *attachment = lua ? attachment_push(lua, state) : NULL;
    if (!attachment)
        return 0;
    const struct lua_api *api = &lua->api;
    api->createtable(state, 0, 0);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        api->pushvalue(state, -2);
        api->pushcclosure(state, functions[i].function, 1);
        api->setfield(state, -2, functions[i].name);
    }
    /* A Lua number can hold any user-space address exactly. */
    set_number(api, state, "zones_address", (uintptr_t)&attachment->zones);
    set_number(api, state, "push_address", (uintptr_t)zone_table_push);
    set_number(api, state, "pop_address", (uintptr_t)zone_table_pop);
    set_number(api, state, "pop_to_address", (uintptr_t)zone_table_pop_to);
    safe_point_visit(lua, state);
    return 1;
}
