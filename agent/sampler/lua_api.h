/* The host's own Lua API. The agent links no LuaJIT: a process may hold several, or load one late. */
#pragma once

#include <stddef.h>

typedef struct lua_State lua_State;
typedef struct lua_Debug {
    int event;
    const char *name, *name_kind, *what, *source;
    int current_line, upvalue_count, first_line, last_line;
    char short_source[60];
    int level;
} lua_Debug;
typedef int (*lua_CFunction)(lua_State *state);
typedef void (*lua_Hook)(lua_State *state, lua_Debug *event);
typedef void *(*lua_Alloc)(void *context, void *block, size_t old_size, size_t new_size);

/* Fixed by the binary interface of Lua 5.1. */
enum {
    LUA_REGISTRYINDEX = -10000,
    LUA_FIRST_UPVALUE = -10003,
    LUA_HOOKCOUNT = 3,
    LUA_MASKCOUNT = 1 << LUA_HOOKCOUNT,
    LUA_TNIL = 0,
    LUA_TNUMBER = 3,
    LUA_TSTRING = 4,
    LUA_TTABLE = 5,
    LUA_TFUNCTION = 6,
};

/* X(prefix, name, result, parameters) */
#define LUA_API_FUNCTIONS(X)                                                                                 \
    X(lua_, call, void, (lua_State *, int, int))                                                             \
    X(lua_, cpcall, int, (lua_State *, lua_CFunction, void *))                                               \
    X(lua_, createtable, void, (lua_State *, int, int))                                                      \
    X(lua_, getallocf, lua_Alloc, (lua_State *, void **))                                                    \
    X(lua_, getfield, void, (lua_State *, int, const char *))                                                \
    X(lua_, gethook, lua_Hook, (lua_State *))                                                                \
    X(lua_, gethookcount, int, (lua_State *))                                                                \
    X(lua_, gethookmask, int, (lua_State *))                                                                 \
    X(lua_, getinfo, int, (lua_State *, const char *, lua_Debug *))                                          \
    X(lua_, getmetatable, int, (lua_State *, int))                                                           \
    X(lua_, getstack, int, (lua_State *, int, lua_Debug *))                                                  \
    X(lua_, gettop, int, (lua_State *))                                                                      \
    X(lua_, insert, void, (lua_State *, int))                                                                \
    X(lua_, newuserdata, void *, (lua_State *, size_t))                                                      \
    X(lua_, pushboolean, void, (lua_State *, int))                                                           \
    X(lua_, pushcclosure, void, (lua_State *, lua_CFunction, int))                                           \
    X(lua_, pushlstring, void, (lua_State *, const char *, size_t))                                          \
    X(lua_, pushnil, void, (lua_State *))                                                                    \
    X(lua_, pushnumber, void, (lua_State *, double))                                                         \
    X(lua_, pushstring, void, (lua_State *, const char *))                                                   \
    X(lua_, pushvalue, void, (lua_State *, int))                                                             \
    X(lua_, rawequal, int, (lua_State *, int, int))                                                          \
    X(lua_, rawget, void, (lua_State *, int))                                                                \
    X(lua_, rawgeti, void, (lua_State *, int, int))                                                          \
    X(lua_, rawseti, void, (lua_State *, int, int))                                                          \
    X(lua_, setfield, void, (lua_State *, int, const char *))                                                \
    X(lua_, sethook, int, (lua_State *, lua_Hook, int, int))                                                 \
    X(lua_, setmetatable, int, (lua_State *, int))                                                           \
    X(lua_, settop, void, (lua_State *, int))                                                                \
    X(lua_, tocfunction, lua_CFunction, (lua_State *, int))                                                  \
    X(lua_, tolstring, const char *, (lua_State *, int, size_t *))                                           \
    X(lua_, tonumber, double, (lua_State *, int))                                                            \
    X(lua_, topointer, const void *, (lua_State *, int))                                                     \
    X(lua_, touserdata, void *, (lua_State *, int))                                                          \
    X(lua_, type, int, (lua_State *, int))                                                                   \
    X(luaL_, findtable, const char *, (lua_State *, int, const char *, int))                                 \
    X(luaL_, loadbuffer, int, (lua_State *, const char *, size_t, const char *))                             \
    X(luaJIT_, setmode, int, (lua_State *, int, int))

struct lua_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are the parts of a declaration */
#define DECLARE(prefix, name, result, parameters) result(*name) parameters;
    LUA_API_FUNCTIONS(DECLARE)
#undef DECLARE
};
