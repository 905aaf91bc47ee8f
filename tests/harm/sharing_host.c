/* harm_sharing_host SCENARIO: a thread has another's state or another's frames within its reach. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#include "plain.h"

enum {
    FIBER_SIZE = 16384
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_out, is_done;
static lua_State *vm;

/* Computes with the VM's lock released, for as long as the other thread uses the VM. */
static int crunch(lua_State *state)
{
    (void)state;
    pthread_mutex_unlock(&lock);
    is_out = true;
    for (int i = 0; i < 3; i++)
        plain_c();
    for (volatile int i = 0; i < 100000000; i++)
        continue;
    is_done = true;
    pthread_mutex_lock(&lock);
    return 0;
}

static int goes_on(lua_State *state)
{
    lua_pushboolean(state, !is_done);
    return 1;
}

static void *use_vm(void *code)
{
    pthread_setname_np(pthread_self(), "user");
    while (!is_out)
        continue;
    pthread_mutex_lock(&lock);
    lua_State *coroutine = lua_newthread(vm);
    lua_setglobal(vm, "anchor");
    (void)luaL_dostring(coroutine, code);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void share_vm(const char *code)
{
    pthread_t user;
    vm = luaL_newstate();
    luaL_openlibs(vm);
    lua_register(vm, "crunch", crunch);
    lua_register(vm, "goes_on", goes_on);
    pthread_mutex_lock(&lock);
    pthread_create(&user, NULL, use_vm, (void *)code);
    lua_State *coroutine = lua_newthread(vm);
    (void)luaL_dostring(coroutine, "local function outside() crunch() end outside()");
    pthread_mutex_unlock(&lock);
    pthread_join(user, NULL);
}

static ucontext_t scheduler, sleeper, worker;

static int nap(lua_State *state)
{
    (void)state;
    return swapcontext(&sleeper, &scheduler);
}

static int compute(lua_State *state)
{
    (void)state;
    plain_c();
    return 0;
}

static void sleep_in_lua(void)
{
    lua_State *state = luaL_newstate();
    lua_register(state, "nap", nap);
    lua_register(state, "compute", compute);
    (void)luaL_dostring(
        state, "local function awake() compute() end local function asleep() nap() end awake() asleep()");
}

static void start(ucontext_t *fiber, char *stack, void (*function)(void))
{
    getcontext(fiber);
    fiber->uc_stack.ss_sp = stack;
    fiber->uc_stack.ss_size = FIBER_SIZE;
    fiber->uc_link = &scheduler;
    makecontext(fiber, function, 0);
    swapcontext(&scheduler, fiber);
}

/* The upper fiber goes to sleep inside Lua. The lower one then runs only C. */
static void run_neighbours(char *stacks)
{
    start(&sleeper, stacks + FIBER_SIZE, sleep_in_lua);
    start(&worker, stacks, plain_c_with_frame);
}

int main(int count, char **words)
{
    static char elsewhere[2 * FIBER_SIZE];
    char on_stack[2 * FIBER_SIZE];
    if (count == 3 && strcmp(words[1], "shared") == 0)
        share_vm(words[2]);
    else if (count == 3 && strcmp(words[1], "neighbours") == 0)
        run_neighbours(strcmp(words[2], "on_stack") == 0 ? on_stack : elsewhere);
    else
        return 2;
    return 0;
}
