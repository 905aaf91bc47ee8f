/* A Lua module that measures from the inside how long the program is held up by each SIGPROF. */
#include <lauxlib.h>
#include <lua.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "agent/linking/arch/kernel_calls.h"
#include "agent/linking/kernel_action.h"
#include "cycles.h"

enum {
    MAX_STALLS = 200000,
    SHORTEST_STALL = 2000 /* cycles */
};

static struct kernel_action profiler_action;
static volatile sig_atomic_t signal_count;

static void count_and_pass_on(int number, siginfo_t *origin, void *context)
{
    signal_count++;
    ((void (*)(int, siginfo_t *, void *))(void (*)(void))profiler_action.handler)(number, origin, context);
}

/* The agent answers libc's sigaction() and syscall(). */
static void swap_action(const struct kernel_action *wanted, struct kernel_action *old)
{
    kernel_call(SYS_rt_sigaction, SIGPROF, (long)wanted, (long)old, sizeof(uint64_t), 0, 0);
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* watch(cycles) spins that long, and returns the gaps in the cycle counter that held a signal, in
 * microseconds. A virtual machine has as many other gaps, of the same length, as a profiler makes at 999 Hz.
 */
static int watch(lua_State *L)
{
    static uint64_t stalls[MAX_STALLS];
    uint64_t duration = (uint64_t)luaL_checknumber(L, 1);
    int count = 0;
    swap_action(NULL, &profiler_action);
    struct kernel_action counting = profiler_action;
    counting.handler = (void (*)(int))(void (*)(void))count_and_pass_on;
    swap_action(&counting, NULL);
    double started = seconds_now();
    uint64_t first = read_cycles();
    uint64_t last = first;
    sig_atomic_t signals_before_last = signal_count;
    while (last - first < duration && count < MAX_STALLS) {
        sig_atomic_t signals_before_now = signal_count;
        uint64_t now = read_cycles();
        if (now - last > SHORTEST_STALL && signal_count != signals_before_last)
            stalls[count++] = now - last;
        last = now;
        signals_before_last = signals_before_now;
    }
    swap_action(&profiler_action, NULL);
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
