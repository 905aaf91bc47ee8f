/* Forks that meet the host's own fork handlers, and its other threads. */
#include "host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int status_of_fork(int (*child_work)(void))
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(child_work());
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static void unblock_all(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static int blocks_termination(void)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, SIGTERM);
}

/* As Tarantool does, so that its children can be ended. */
void scenario_fork_handler(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_atfork(NULL, NULL, unblock_all);
    start_profiler();
    sigprocmask(SIG_SETMASK, &all, NULL);
    work(0.1);
    printf("status %d\n", status_of_fork(blocks_termination));
}

static _Atomic int forks_begun;

/* The wait is bounded, as some versions of libc let only one thread in at a time. */
static void meet_other_fork(void)
{
    forks_begun++;
    for (int i = 0; i < 2000 && forks_begun < 2; i++)
        usleep(1000);
}

static int work_in_new_vm(void)
{
    call_for(new_vm(), "work", 0.1);
    return 0;
}

static void *fork_worker(void *unused)
{
    REQUIRE(status_of_fork(work_in_new_vm) == 0);
    return unused;
}

void scenario_two_forks(void)
{
    pthread_atfork(meet_other_fork, NULL, NULL);
    start_profiler();
    pthread_t thread = start_thread(fork_worker, NULL, 0);
    fork_worker(NULL);
    pthread_join(thread, NULL);
}

static _Atomic bool is_over;
static int lowest_free;

static void *start_threads(void *unused)
{
    while (!is_over)
        pthread_join(start_thread(do_nothing, NULL, 0), NULL);
    return unused;
}

static int has_stray_descriptor(void)
{
    return fcntl(lowest_free, F_GETFD) >= 0;
}

/* A new thread has its perf event open for a moment. */
void scenario_fork_among_new_threads(void)
{
    work(0.1);
    lowest_free = open("/dev/null", O_RDONLY);
    close(lowest_free);
    pthread_t thread = start_thread(start_threads, NULL, 0);
    int strays = 0;
    for (int i = 0; i < 200; i++)
        strays += status_of_fork(has_stray_descriptor) != 0;
    is_over = true;
    pthread_join(thread, NULL);
    printf("children with a stray descriptor: %d\n", strays);
}

/* For a library that is loaded already, libc takes no lock that a child would find held. */
static void *reopen_library(void *unused)
{
    while (!is_over)
        dlclose(dlopen("libc.so.6", RTLD_NOW));
    return unused;
}

static int load_plugin(void)
{
    alarm(20);
    return !dlopen(host_words[2], RTLD_NOW);
}

void scenario_fork_beside_loader(void)
{
    work(0.1);
    pthread_t thread = start_thread(reopen_library, NULL, 0);
    int status = 0;
    for (int i = 0; i < 100 && !status; i++)
        status = status_of_fork(load_plugin);
    is_over = true;
    pthread_join(thread, NULL);
    printf("status %d\n", status);
}
