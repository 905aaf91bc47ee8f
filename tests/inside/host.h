/* What the small hosts in this folder share. */
#pragma once

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                                     \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

struct scene {
    const char *name;
    void (*play)(void);
};

static inline lua_State *open_vm(void)
{
    lua_State *state = luaL_newstate();
    CHECK(state);
    luaL_openlibs(state);
    return state;
}

static inline void run_lua(lua_State *state, const char *source)
{
    if (luaL_dostring(state, source)) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        exit(1);
    }
}

/* Plays the scene that the first argument names. The list ends with an empty one. */
static inline int play_scene(const struct scene *scenes, char **arguments)
{
    while (scenes->name && arguments[1] && strcmp(scenes->name, arguments[1]) != 0)
        scenes++;
    CHECK(scenes->name && arguments[1]);
    scenes->play();
    return 0;
}
