/* harm_late_host CODE: loads LuaJIT by dlopen once a thread is running, has that thread run the code, and
 * unloads it. It does so twice. Without CODE it loads nothing. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t step;
static void *library;

#define CALL(type, name) ((type)dlsym(library, name))

static int run_code(const char *code)
{
    void *vm = CALL(void *(*)(void), "luaL_newstate")();
    CALL(void (*)(void *), "luaL_openlibs")(vm);
    int failed = CALL(int (*)(void *, const char *), "luaL_loadstring")(vm, code) ||
                 CALL(int (*)(void *, int, int, int), "lua_pcall")(vm, 0, 0, 0);
    CALL(void (*)(void *), "lua_close")(vm);
    return failed;
}

static void *run_twice(void *code)
{
    for (int round = 0; round < 2; round++) {
        pthread_barrier_wait(&step);
        printf("failed: %d\n", !library || run_code(code));
        pthread_barrier_wait(&step);
    }
    return NULL;
}

int main(int count, char **words)
{
    pthread_t thread;
    if (count < 2)
        return 0;
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&thread, NULL, run_twice, words[1]);
    for (int round = 0; round < 2; round++) {
        library = dlopen("libluajit-5.1.so.2", RTLD_NOW | RTLD_LOCAL);
        pthread_barrier_wait(&step);
        pthread_barrier_wait(&step);
        if (library)
            dlclose(library);
    }
    return pthread_join(thread, NULL);
}
