/* A Lua module that measures from the inside how long the program is held up by each interruption. */
#include <lauxlib.h>
#include <lua.h>
#include <stdint.h>
#include <time.h>
#include <x86intrin.h>

enum {
    MAX_STALLS = 200000,
    SHORTEST_STALL = 2000 /* cycles */
};

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* watch(cycles) spins that long, and returns the gaps in the cycle counter, in microseconds. */
static int watch(lua_State *L)
{
    static uint64_t stalls[MAX_STALLS];
    uint64_t duration = (uint64_t)luaL_checknumber(L, 1);
    int count = 0;
    double started = seconds_now();
    uint64_t first = __rdtsc();
    uint64_t last = first;
    while (last - first < duration && count < MAX_STALLS) {
        uint64_t now = __rdtsc();
        if (now - last > SHORTEST_STALL)
            stalls[count++] = now - last;
        last = now;
    }
    double microseconds_per_cycle = (seconds_now() - started) * 1e6 / (double)(last - first);
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushnumber(L, (double)stalls[i] * microseconds_per_cycle);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

int luaopen_stalls(lua_State *L);

int luaopen_stalls(lua_State *L)
{
    lua_pushcfunction(L, watch);
    return 1;
}
