/* Knows nothing of ljprof, and uses its VMs in ways that an instrument could disturb. */
#include <luajit.h>
#include <pthread.h>

#include "host.h"

static const char GARBAGE[] =
    "local function litter() local t = {} for i = 1, 2e5 do t[i % 64] = { i } end end "
    "collectgarbage('stop') litter() collectgarbage('restart')";

struct budget {
    lua_Alloc inner; /* NULL: the C library's */
    void *inner_context;
    long held, limit, grown;
};

static void *budgeted(void *context, void *block, size_t old_size, size_t new_size)
{
    struct budget *budget = context;
    long growth = (long)new_size - (long)old_size;
    if (growth > 0 && budget->held + growth > budget->limit)
        return NULL;
    budget->held += growth;
    budget->grown += growth > 0 ? growth : 0;
    if (budget->inner)
        return budget->inner(budget->inner_context, block, old_size, new_size);
    if (new_size)
        return realloc(block, new_size);
    free(block);
    return NULL;
}

static void own_allocator(void)
{
    struct budget budget = {.limit = 50L << 20};
    lua_State *state = lua_newstate(budgeted, &budget);
    luaL_openlibs(state);
    void *context = NULL;
    lua_getallocf(state, &context);
    CHECK(context == &budget);
    run_lua(state, GARBAGE);
    run_lua(state, "assert(select(2, pcall(string.rep, 'x', 1e8)) == 'not enough memory')");
    lua_close(state);
    CHECK(budget.held == 0);
    printf("%ld\n", budget.grown);
}

static void wrapped_allocator(void)
{
    struct budget budget = {.limit = 50L << 20};
    lua_State *state = open_vm();
    budget.inner = lua_getallocf(state, &budget.inner_context);
    lua_setallocf(state, budgeted, &budget);
    run_lua(state, GARBAGE);
    lua_setallocf(state, budget.inner, budget.inner_context);
    lua_close(state);
    printf("%ld\n", budget.grown);
}

static long kilobytes(const char *name)
{
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtol(line + strlen(name), NULL, 10);
    fclose(status);
    return value;
}

static void many_vms(void)
{
    for (int i = 1; i <= 10000; i++) {
        lua_State *state = open_vm();
        run_lua(state, "kept = string.rep('x', 30000)");
        lua_close(state);
        if (i == 1000 || i == 10000)
            printf("%ld %ld\n", kilobytes("VmSize:"), kilobytes("RssAnon:"));
    }
}

static void *free_elsewhere(void *state)
{
    run_lua(state, "dropped = nil collectgarbage() collectgarbage()");
    return NULL;
}

static void moved_vm(void)
{
    lua_State *state = open_vm();
    run_lua(state, "local function fill() local t = {} for i = 1, 1e5 do t[i] = {} end return t end "
                   "local function keep() kept = fill() end local function drop() dropped = fill() end "
                   "keep() drop() collectgarbage() collectgarbage()");
    pthread_t other;
    pthread_create(&other, NULL, free_elsewhere, state);
    pthread_join(other, NULL);
}

static long hook_calls[LUA_HOOKTAILRET + 1];

static void count_event(lua_State *state, lua_Debug *event)
{
    (void)state;
    hook_calls[event->event]++;
}

/* It opens no package library, so only a sample can find it. */
static void run_hooked(int iterations)
{
    const int mask = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT;
    lua_State *state = luaL_newstate();
    lua_pushinteger(state, iterations);
    lua_setglobal(state, "n");
    lua_sethook(state, count_event, mask, 1);
    run_lua(state, "local function make(i)\n return { i }\n end\n for i = 1, n do\n make(i)\n end");
    CHECK(lua_gethook(state) == count_event && lua_gethookmask(state) == mask &&
          lua_gethookcount(state) == 1);
    printf("%ld %ld %ld %ld\n", hook_calls[LUA_HOOKCALL], hook_calls[LUA_HOOKRET], hook_calls[LUA_HOOKLINE],
           hook_calls[LUA_HOOKCOUNT]);
    lua_close(state);
}

static void hooked_vm(void)
{
    run_hooked(3000000);
}

/* A sample finds each at another instruction. */
static void hooked_vms(void)
{
    for (int i = 0; i < 2000; i++)
        run_hooked(10000);
}

/* Prints whether anything shows that ljprof has been in the VM. */
static void untouched(void)
{
    lua_State *state = luaL_newstate();
    lua_Alloc allocator = lua_getallocf(state, NULL);
    luaL_openlibs(state);
    run_lua(state,
            "local x = 0 for i = 1, 3e7 do x = (x + i) % 7 end "
            "for key in pairs(debug.getregistry()) do touched = touched or tostring(key):find('ljprof') end");
    lua_getglobal(state, "touched");
    puts(lua_toboolean(state, -1) || lua_getallocf(state, NULL) != allocator ? "touched" : "untouched");
    lua_close(state);
}

int main(int count, char **arguments)
{
    static const struct scene scenes[] = {
        {"own-allocator", own_allocator}, {"wrapped-allocator", wrapped_allocator},
        {"many-vms", many_vms},           {"moved-vm", moved_vm},
        {"hooked-vm", hooked_vm},         {"hooked-vms", hooked_vms},
        {"untouched", untouched},         {NULL, NULL}};
    (void)count;
    return play_scene(scenes, arguments);
}
