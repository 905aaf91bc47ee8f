#include <dirent.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "host.h"

#if __has_include(<threads.h>)
#include <threads.h>
#endif

/* Leaves less of the stack than the kernel needs for a signal's frame. */
/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void spin_near_end(const char *stack_start)
{
    volatile char filler[256];
    filler[0] = 1;
    if ((const char *)__builtin_frame_address(0) - stack_start > 1024) {
        spin_near_end(stack_start);
    } else {
        for (volatile int i = 0; i < 20000000; i++)
            continue;
    }
    filler[1] = filler[0];
}

static void *use_whole_stack(void *vm)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
    call_for(vm, "work", 0.15);
    spin_near_end(start);
    return NULL;
}

void scenario_small_thread_stacks(void)
{
    for (size_t size = 16384; size <= 65536; size *= 4) {
        lua_State *vm = new_vm();
        call_for(vm, "work", 0.001);
        pthread_join(start_thread(use_whole_stack, vm, size), NULL);
    }
}

#ifdef __GLIBC__
enum {
    FIBERS = 4,
    FIBER_STACK = 32768
};

static ucontext_t scheduler, fibers[FIBERS];
static char *fiber_stacks[FIBERS];

static void run_fiber(int index)
{
    lua_State *vm = new_vm();
    spin_near_end(fiber_stacks[index]);
    for (;;) {
        call_for(vm, "work", 0.0001);
        swapcontext(&fibers[index], &scheduler);
    }
}

void scenario_fibers(void)
{
    for (int i = 0; i < FIBERS; i++) {
        size_t guard = (size_t)getpagesize();
        char *pages = mmap(NULL, FIBER_STACK + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        fiber_stacks[i] = pages + guard;
        REQUIRE(mprotect(fiber_stacks[i], FIBER_STACK, PROT_READ | PROT_WRITE) == 0);
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = fiber_stacks[i], .ss_size = FIBER_STACK};
        makecontext(&fibers[i], (void (*)(void))run_fiber, 1, i);
    }
    for (int round = 0; round < 2000; round++)
        swapcontext(&scheduler, &fibers[round % FIBERS]);
}
#endif

static _Atomic int cleanups;

static void clean_up(void *unused)
{
    (void)unused;
    cleanups++;
}

static void *exit_or_wait(void *result)
{
    pthread_cleanup_push(clean_up, NULL);
    lua_State *vm = new_vm();
    call_for(vm, "work", 0.005);
    lua_close(vm);
    if (result)
        pthread_exit(result);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static int run_c11_thread(void *unused)
{
    call_for(new_vm(), "minor", 0.1);
    return unused ? 0 : -7;
}

void scenario_thread_exits(void)
{
    int right_results = 0;
    for (int i = 0; i < 40; i++) {
        void *result = i % 2 ? &right_results : NULL;
        pthread_t thread = start_thread(exit_or_wait, result, 0);
        if (!result)
            pthread_cancel(thread);
        pthread_join(thread, &result);
        right_results += result == (i % 2 ? &right_results : PTHREAD_CANCELED);
    }
    int status = 0;
#if __has_include(<threads.h>)
    thrd_t thread;
    REQUIRE(thrd_create(&thread, run_c11_thread, NULL) == thrd_success &&
            thrd_join(thread, &status) == thrd_success);
#endif
    printf("cleanups %d, results %d, status %d\n", cleanups, right_results, status);
}

static int count_lines(const char *path)
{
    FILE *file = fopen(path, "r");
    int lines = 0;
    for (int byte; file && (byte = fgetc(file)) != EOF;)
        lines += byte == '\n';
    if (file)
        (void)fclose(file);
    return lines;
}

/* Descriptors, mappings and timers. */
static int count_resources(void)
{
    int count = count_lines("/proc/self/maps") + count_lines("/proc/self/timers");
    DIR *descriptors = opendir("/proc/self/fd");
    while (descriptors && readdir(descriptors))
        count++;
    if (descriptors)
        closedir(descriptors);
    return count;
}

struct job {
    lua_State *vm;
    const char *function;
    double seconds;
};

static void *run_job(void *argument)
{
    const struct job *job = argument;
    call_for(job->vm, job->function, job->seconds);
    return NULL;
}

/* Each lives for less than a period at the default rate. */
void scenario_short_threads(void)
{
    struct job job = {new_vm(), "work", 0.0004};
    int early = 0;
    for (int i = 0; i < 3000; i++) {
        pthread_join(start_thread(run_job, &job, 0), NULL);
        early = i == 100 ? count_resources() : early;
    }
    printf("leaks: %d\n", count_resources() > early + 10);
}

static pthread_barrier_t all_have_worked;

static void *work_and_stay(void *vm)
{
    call_for(vm, "work", 0.001);
    pthread_barrier_wait(&all_have_worked);
    return NULL;
}

void scenario_thousand_threads(void)
{
    enum {
        COUNT = 1000
    };
    static pthread_t threads[COUNT];
    pthread_barrier_init(&all_have_worked, NULL, COUNT);
    for (int i = 0; i < COUNT; i++)
        threads[i] = start_thread(work_and_stay, new_vm(), 65536);
    for (int i = 0; i < COUNT; i++)
        pthread_join(threads[i], NULL);
}

/* Enough for a signal to meet a thread while its timers are being set up or taken down. */
void scenario_thread_storm(void)
{
    enum {
        ROUNDS = 400,
        AT_ONCE = 50
    };
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            threads[i] = start_thread(do_nothing, NULL, 0);
        for (int i = 0; i < AT_ONCE; i++)
            pthread_join(threads[i], NULL);
    }
    work(0.2);
}

void scenario_moving_vms(void)
{
    for (int i = 0; i < 20; i++) {
        lua_State *vm = new_vm();
        pthread_join(start_thread(run_job, &(struct job){vm, "major", 0.015}, 0), NULL);
        call_for(vm, "minor", 0.005);
        lua_close(vm);
    }
}

static void *run_named_job(void *job)
{
    pthread_setname_np(pthread_self(), ((const struct job *)job)->function);
    return run_job(job);
}

void scenario_named_threads(void)
{
    struct job jobs[] = {{new_vm(), "major", 0.3}, {new_vm(), "minor", 0.1}};
    pthread_t first = start_thread(run_named_job, &jobs[0], 0);
    pthread_join(start_thread(run_named_job, &jobs[1], 0), NULL);
    pthread_join(first, NULL);
}

/* A game's loop: each frame takes exactly a millisecond of CPU time, in two fixed phases. */
void scenario_frame_loop(void)
{
    lua_State *vm = new_vm();
    double now = thread_seconds(), end = now + 1;
    while (now < end) {
        lua_getglobal(vm, fmod(now, 0.001) < 0.00075 ? "major" : "minor");
        lua_pushinteger(vm, 2000);
        lua_call(vm, 1, 0);
        now = thread_seconds();
    }
}
