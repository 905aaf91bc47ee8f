#include "host.h"

#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SCENARIO_ROW(name) {#name, scenario_##name},
static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {SCENARIOS(SCENARIO_ROW)};

static const char program[] = "local function spin(n)\n"
                              "  local x = 1\n"
                              "  for i = 1, n do x = (x * 31 + i) % 65521 end\n"
                              "  return x\n"
                              "end\n"
                              "function work(n) return spin(n) + 1 end\n"
                              "function major(n) return spin(n) + 2 end\n"
                              "function minor(n) return spin(n) + 3 end\n";

char **host_words;
static lua_State *first_vm;

void require_at(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s does not hold (%s)\n", line, condition, strerror(errno));
    abort();
}

double thread_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

lua_State *new_vm(void)
{
    lua_State *vm = luaL_newstate();
    REQUIRE(vm);
    luaL_openlibs(vm);
    REQUIRE(luaL_loadstring(vm, program) == 0);
    lua_call(vm, 0, 0);
    return vm;
}

void call_for(lua_State *vm, const char *function, double cpu_seconds)
{
    for (double end = thread_seconds() + cpu_seconds; thread_seconds() < end;) {
        lua_getglobal(vm, function);
        lua_pushinteger(vm, 10000);
        lua_call(vm, 1, 0);
    }
}

void work(double cpu_seconds)
{
    call_for(first_vm, "work", cpu_seconds);
}

void *do_nothing(void *unused)
{
    return unused;
}

pthread_t start_thread(void *(*routine)(void *), void *argument, size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    size_t least = (size_t)sysconf(_SC_THREAD_STACK_MIN);
    stack_size = stack_size && stack_size < least ? least : stack_size;
    REQUIRE(!stack_size || pthread_attr_setstacksize(&attributes, stack_size) == 0);
    REQUIRE(pthread_create(&thread, &attributes, routine, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

void start_profiler(void)
{
    const char *code = getenv("HARM_START");
    if (code && luaL_dostring(first_vm, code) != 0)
        lua_error(first_vm);
    unsetenv("HARM_START");
}

static bool starts_profiler_itself(void (*scenario)(void))
{
    return scenario == scenario_subreaper || scenario == scenario_fork_handler ||
           scenario == scenario_two_forks;
}

int main(int count, char **words)
{
    host_words = words;
    first_vm = new_vm();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(words[1], scenarios[i].name) != 0)
            continue;
        if (!starts_profiler_itself(scenarios[i].run))
            start_profiler();
        scenarios[i].run();
        puts("done");
        return 0;
    }
    (void)fputs("usage: harm_host SCENARIO\n", stderr);
    return 2;
}
