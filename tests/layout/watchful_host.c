/* Describes its own LuaJIT, and counts every way in which a host could notice that. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspect/layout/discover.h"

static volatile sig_atomic_t signals;
static int allocations;
static int *forks; /* shared, so that a handler in the child counts too */

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

static void count_signal(int number)
{
    (void)number;
    signals++;
}

static void count_fork(void)
{
    ++*forks;
}

static void announce_exit(void)
{
    puts("exit");
}

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

int main(void)
{
    static struct vm_description description;
    forks = mmap(NULL, sizeof *forks, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (forks == MAP_FAILED || signal(SIGCHLD, count_signal) == SIG_ERR || atexit(announce_exit) != 0 ||
        pthread_atfork(count_fork, count_fork, count_fork) != 0)
        return 1;
    puts("buffered once");

    struct lua_module module;
    int before = allocations;
    if (!dl_iterate_phdr(find_first, &module) ||
        !describe_vm(&module, &(struct describe_options){0}, &description))
        return 1;
    int allocated = allocations - before;
    bool has_children = waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD;
    printf("checked %u, signals %d, forks %d, allocations %d, children %d\n", description.evidence, signals,
           *forks, allocated, has_children);
    return 0;
}
