/* require("oracle"): the stepper, and the C code that scenarios call. */
#include <lauxlib.h>
#include <stdlib.h>

#include "tests/oracle/fence.h"
#include "tests/oracle/stepper.h"
#include "tests/oracle/tally.h"
#include "tests/oracle/truth.h"

int luaopen_oracle(lua_State *thread);

static bool flag(lua_State *thread, const char *name)
{
    lua_getfield(thread, 1, name);
    bool value = lua_toboolean(thread, -1);
    lua_pop(thread, 1);
    return value;
}

/* step(options, f, ...) runs f(...) under the oracle, and prints the result. */
static int step(lua_State *thread)
{
    static const char *const mutations[] = {"none",     "trust-base",  "drop-leaf",  "drop-inlined",
                                            "line-off", "drop-native", "trust-heap", NULL};
    lua_getfield(thread, 1, "mutation");
    struct subject_options options = {.mutation =
                                          (enum mutation)luaL_checkoption(thread, -1, "none", mutations),
                                      .without_code_offsets = flag(thread, "without_code_offsets"),
                                      .analyses_whole_traces = flag(thread, "whole_traces"),
                                      .from_outside = flag(thread, "outside"),
                                      .lists_traces = flag(thread, "list_traces")};
    lua_getfield(thread, 1, "ring_size");
    options.ring_size = (uint32_t)lua_tointeger(thread, -1);
    lua_pop(thread, 2);
    int argument_count = lua_gettop(thread) - 2;
    stacks_init();
    const struct subject *subject = subject_init(options, (vm_address)thread);
    tally_init(subject);
    if (flag(thread, "jit"))
        reference_run(&subject->vm, thread, argument_count);
    if (stepper_call(subject, thread, argument_count) != 0)
        give_up(lua_tostring(thread, -1));
    if (flag(thread, "jit") && lua_tonumber(thread, -1) != reference_result())
        give_up("the scenario computes another result when it is compiled");
    tally_print();
    return 0;
}

static int fence(lua_State *thread)
{
    fence_install(thread);
    return 0;
}

/* call(f, ...) */
static int call(lua_State *thread)
{
    lua_call(thread, lua_gettop(thread) - 1, LUA_MULTRET);
    return lua_gettop(thread);
}

/* call_for(n, f) asks for n results. */
static int call_for(lua_State *thread)
{
    lua_call(thread, 0, (int)luaL_checkinteger(thread, 1));
    return 0;
}

/* protected_call(handler or nil, f, ...) returns the results or the error. */
static int protected_call(lua_State *thread)
{
    lua_pcall(thread, lua_gettop(thread) - 2, LUA_MULTRET, lua_isnil(thread, 1) ? 0 : 1);
    return lua_gettop(thread) - 1;
}

static int call_from_registry(lua_State *thread)
{
    lua_getfield(thread, LUA_REGISTRYINDEX, "oracle");
    lua_call(thread, 0, 0);
    return 0;
}

/* c_protected_call(f) goes through lua_cpcall. */
static int c_protected_call(lua_State *thread)
{
    lua_setfield(thread, LUA_REGISTRYINDEX, "oracle");
    lua_pushinteger(thread, lua_cpcall(thread, call_from_registry, NULL));
    return 1;
}

/* resume(coroutine, value) goes through lua_resume, and returns the last result. */
static int resume(lua_State *thread)
{
    lua_State *coroutine = lua_tothread(thread, 1);
    lua_xmove(thread, coroutine, 1);
    lua_resume(coroutine, 1);
    lua_xmove(coroutine, thread, 1);
    return 1;
}

static int yield(lua_State *thread)
{
    return lua_yield(thread, lua_gettop(thread));
}

/* operate(a, b) has the C API run the metamethods of two objects. */
static int operate(lua_State *thread)
{
    lua_getfield(thread, 1, "missing");
    lua_setfield(thread, 1, "missing");
    lua_equal(thread, 1, 2);
    lua_lessthan(thread, 1, 2);
    return 0;
}

/* push(n) returns n values. */
static int push(lua_State *thread)
{
    int count = (int)luaL_checkinteger(thread, 1);
    luaL_checkstack(thread, count, "push");
    for (int i = 0; i < count; i++)
        lua_pushinteger(thread, i);
    return count;
}

static void on_hook(lua_State *thread, lua_Debug *event)
{
    lua_getinfo(thread, "l", event);
}

/* hook(on) sets a hook that is written in C. */
static int hook(lua_State *thread)
{
    int mask = lua_toboolean(thread, 1) ? LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE : 0;
    lua_sethook(thread, on_hook, mask, 0);
    return 0;
}

int luaopen_oracle(lua_State *thread)
{
    static const luaL_Reg functions[] = {{"step", step},
                                         {"fence", fence},
                                         {"call", call},
                                         {"call_for", call_for},
                                         {"protected_call", protected_call},
                                         {"c_protected_call", c_protected_call},
                                         {"resume", resume},
                                         {"yield", yield},
                                         {"operate", operate},
                                         {"push", push},
                                         {"hook", hook},
                                         {NULL, NULL}};
    lua_newtable(thread);
    luaL_register(thread, NULL, functions);
    return 1;
}
