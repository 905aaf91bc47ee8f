/* require("bare_calls")(f, n) calls f n times as an embedding host does, with no Lua frame beneath it, and a
 * C function after each. It returns how many calls of f failed. */
#include <lauxlib.h>

int luaopen_bare_calls(lua_State *state);

static int do_nothing(lua_State *state)
{
    (void)state;
    return 0;
}

static int call_bare(lua_State *state)
{
    lua_Integer failures = 0;
    lua_State *bare = lua_newthread(state);
    for (lua_Integer i = luaL_checkinteger(state, 2); i > 0; i--) {
        lua_pushvalue(state, 1);
        lua_xmove(state, bare, 1);
        failures += lua_pcall(bare, 0, 0, 0) != 0;
        lua_cpcall(bare, do_nothing, NULL);
        lua_settop(bare, 0);
    }
    lua_pushinteger(state, failures);
    return 1;
}

int luaopen_bare_calls(lua_State *state)
{
    lua_pushcfunction(state, call_bare);
    return 1;
}
