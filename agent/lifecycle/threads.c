#include "agent/lifecycle/threads.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/lifecycle/proc_status.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/sampler/lease.h"
#include "agent/sampler/sampling.h"
#include "agent/state/signal_mask.h"

enum {
    GUARD_SIZE = 4096,
    /* The host's own handlers run here too if they ask for a signal stack. Only what is used takes memory. */
    SIGNAL_STACK_SIZE = 256 * 1024,
    /* The most that lies above a thread's descriptor in the block that holds its stack. */
    DESCRIPTOR_SIZE = 8192
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the loader's own */
extern void *__libc_stack_end;

static pthread_key_t ending;
static _Atomic int spare_count; /* it saves searching a long list in vain */

static struct agent_thread *map_thread(void)
{
    size_t size = GUARD_SIZE + SIGNAL_STACK_SIZE + sizeof(struct agent_thread);
    char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    mprotect(pages, GUARD_SIZE, PROT_NONE);
    struct agent_thread *thread = (void *)(pages + GUARD_SIZE + SIGNAL_STACK_SIZE);
    thread->signal_stack = (stack_t){.ss_sp = pages + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE};
    thread->in_use = true;
    walker_init(&thread->walker, &own_view);
    sample_writer_init(&thread->writer, (struct ring){0}, &thread->walker);
    agent_thread_add_to_list(thread);
    return thread;
}

static struct agent_thread *claim_spare(void)
{
    struct agent_thread *thread = spare_count > 0 ? agent_thread_first() : NULL;
    while (thread && (thread->in_use || atomic_exchange(&thread->in_use, true)))
        thread = agent_thread_next(thread);
    if (thread)
        spare_count--;
    return thread;
}

struct agent_thread *threads_claim(void)
{
    struct agent_thread *thread = claim_spare();
    if (!thread)
        thread = map_thread();
    if (!thread)
        return NULL;
    thread->busy = thread->adopted = thread->host_blocks_signal = thread->is_silenced = false;
    thread->blocked_with = 0;
    thread->host_signal_stack = (stack_t){0};
    thread->walker.stack_start = thread->walker.stack_end = 0;
    thread->stack_size = 0;
    return thread;
}

void threads_release(struct agent_thread *thread)
{
    lease_abandon(thread);
    thread->listing.tid = 0;
    thread->in_use = false;
    spare_count++;
}

static bool create_timers(struct agent_thread *thread, pid_t tid)
{
    thread->epoch = 0;
    lease_abandon(thread);
    thread->listing.identity = (struct record_thread){.birth = monotonic_now(), .tid = (uint32_t)tid};
    bool created = timers_init(&thread->timers, tid);
    if (!created && errno != EINVAL) /* which means that the thread has ended */
        note_problem(PROBLEM_NO_TIMER);
    thread->listing.tid = tid;
    return created;
}

/* pthread_getattr_np would allocate, and read /proc for the first thread. */
static void find_stack(struct agent_thread *thread, pid_t tid)
{
    struct walker *walker = &thread->walker;
    struct rlimit limit;
    if (thread->stack_size > DESCRIPTOR_SIZE) {
        walker->stack_end = (vm_address)pthread_self();
        walker->stack_start = walker->stack_end - (thread->stack_size - DESCRIPTOR_SIZE);
    } else if (tid == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0) {
        rlim_t usual = 8 << 20;
        walker->stack_end = ((vm_address)__libc_stack_end | (GUARD_SIZE - 1)) + 1;
        walker->stack_start = walker->stack_end - (limit.rlim_cur < usual ? limit.rlim_cur : usual);
    }
}

void threads_follow_here(void)
{
    int saved_errno = errno;
    struct agent_thread *thread = agent_current_thread;
    if (thread && !thread->is_silenced && agent_thread_lock(thread)) {
        agent_thread_follow(thread, monotonic_now());
        agent_thread_unlock(thread);
    }
    errno = saved_errno;
}

void threads_retire_here(void)
{
    struct agent_thread *thread = agent_current_thread;
    if (!thread || !agent_thread_lock(thread))
        return;
    if (agent_thread_is_current(thread))
        agent_thread_write_kernel(thread, sampling_take_unclaimed());
    agent_thread_retire(thread);
    agent_thread_unlock(thread);
}

static void bind_here(struct agent_thread *thread)
{
    thread->adopted = false;
    agent_current_thread = thread;
    pthread_setspecific(ending, thread);
    signals_prepare_thread(thread);
    threads_follow_here();
}

void threads_begin_here(struct agent_thread *thread)
{
    pid_t tid = gettid();
    find_stack(thread, tid);
    create_timers(thread, tid);
    bind_here(thread);
}

static void end_here(void *argument)
{
    struct agent_thread *thread = argument;
    if (thread->listing.tid != gettid())
        return; /* the child of a raw clone */
    agent_thread_lock(thread);
    agent_thread_retire(thread);
    timers_deinit(&thread->timers);
    agent_current_thread = NULL;
    if (signals_release_thread(thread))
        threads_release(thread);
}

bool threads_init(void)
{
    return pthread_key_create(&ending, end_here) == 0;
}

void threads_cover_here(void)
{
    struct agent_thread *thread = agent_current_thread ? agent_current_thread : agent_thread_find(gettid());
    if (thread)
        bind_here(thread);
    else if ((thread = threads_claim()))
        threads_begin_here(thread);
}

/* A signal that waits on a thread would interrupt it as soon as ppoll or sigsuspend lets it in. Only libc can
 * block its own signal for setuid, and it does so for moments, as while a thread starts. */
static bool blocks_signal(pid_t tid)
{
    const uint64_t setuid_signal_bit = UINT64_C(1) << 32;
    char path[64];
    uint64_t mask = 0;
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
    return proc_status_read(path, "SigBlk", &mask) && mask & sampling_signal_bit() &&
           !(mask & setuid_signal_bit);
}

static void adopt(pid_t tid)
{
    if (blocks_signal(tid)) {
        note_problem(PROBLEM_SIGNAL_BLOCKED);
        return;
    }
    struct agent_thread *thread = threads_claim();
    if (!thread)
        return;
    thread->adopted = true;
    if (create_timers(thread, tid))
        timers_poke(&thread->timers);
    else
        threads_release(thread);
}

static void adopt_unknown_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    for (const struct dirent *task; (task = readdir(tasks));) {
        pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
        if (tid > 0 && !agent_thread_find(tid))
            adopt(tid);
    }
    closedir(tasks);
}

void threads_cover_all(void)
{
    for (struct agent_thread *thread = agent_thread_first(); thread; thread = agent_thread_next(thread)) {
        if (thread->listing.tid && thread != agent_current_thread && !timers_poke(&thread->timers) &&
            thread->adopted) {
            timers_deinit(&thread->timers);
            threads_release(thread);
        }
    }
    threads_cover_here();
    adopt_unknown_threads();
}

/* The child has none of the timers, and the parent keeps the rings. */
void threads_after_fork(void)
{
    struct agent_thread *survivor = agent_current_thread;
    for (struct agent_thread *thread = agent_thread_first(); thread; thread = agent_thread_next(thread))
        if (thread != survivor && thread->in_use)
            threads_release(thread);
    if (survivor) {
        create_timers(survivor, gettid());
        threads_follow_here();
    } else {
        threads_cover_here();
    }
}
