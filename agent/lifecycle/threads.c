#include "agent/lifecycle/threads.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "agent/lifecycle/proc_status.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/sampler/lease.h"
#include "agent/sampler/sampling.h"
#include "agent/sampler/thread_pool.h"
#include "agent/state/signal_mask.h"
#include "base/thread_id.h"

enum {
    /* An upper bound on the bytes above a thread's descriptor in the mapping that holds its stack. */
    DESCRIPTOR_SIZE = 8192
};

static pthread_key_t ending;

/* pthread_getattr_np would allocate, and read /proc for the first thread. */
static void find_stack(struct agent_thread *thread, pid_t tid)
{
    struct rlimit limit;
    if (thread->stack_size > DESCRIPTOR_SIZE) {
        thread->stack_end = (vm_address)pthread_self();
        thread->stack_start = thread->stack_end - (thread->stack_size - DESCRIPTOR_SIZE);
    } else if (tid == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0) {
        rlim_t usual = 8 << 20;
        /* The kernel puts the AT_RANDOM bytes above the first frame. */
        thread->stack_end = (getauxval(AT_RANDOM) | ((vm_address)getpagesize() - 1)) + 1;
        thread->stack_start = thread->stack_end - (limit.rlim_cur < usual ? limit.rlim_cur : usual);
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

void threads_retire_here(bool process_leaves)
{
    struct agent_thread *thread = agent_current_thread;
    if (!thread || !agent_thread_lock(thread))
        return;
    if (agent_thread_is_current(thread))
        agent_thread_write_unclaimed(thread);
    agent_thread_retire(thread);
    if (process_leaves)
        agent_thread_announce_leaving(thread);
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
    pid_t tid = own_thread_id();
    find_stack(thread, tid);
    thread_pool_create_timers(thread, tid);
    bind_here(thread);
}

static void end_here(void *argument)
{
    struct agent_thread *thread = argument;
    if (thread->listing.tid != own_thread_id())
        return; /* the child of a raw clone */
    agent_thread_lock(thread);
    agent_thread_retire(thread);
    timers_deinit(&thread->timers);
    agent_current_thread = NULL;
    if (signals_release_thread(thread))
        thread_pool_release(thread);
}

bool threads_init(void)
{
    return pthread_key_create(&ending, end_here) == 0;
}

void threads_cover_here(void)
{
    struct agent_thread *thread =
        agent_current_thread ? agent_current_thread : agent_thread_find(own_thread_id());
    if (thread)
        bind_here(thread);
    else if ((thread = thread_pool_claim()))
        threads_begin_here(thread);
}

/* A pending signal would interrupt the thread as soon as ppoll or sigsuspend unblocks it. Only libc can block
 * its internal setuid signal, and it does so only briefly, as while a thread starts. */
static bool blocks_signal(pid_t tid)
{
    const uint64_t setuid_signal_bit = UINT64_C(1) << 32;
    char path[64];
    uint64_t mask = 0;
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/status", tid);
    return proc_status_read(path, "SigBlk", &mask) && mask & sampling_signal_bit() &&
           !(mask & setuid_signal_bit);
}

static void adopt_unknown_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    for (const struct dirent *task; (task = readdir(tasks));) {
        pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
        if (tid > 0 && !agent_thread_find(tid) && !blocks_signal(tid))
            thread_pool_adopt(tid);
    }
    closedir(tasks);
}

/* The recorder must know about the process even if all of its samples are lost. */
static void announce_process(void)
{
    struct agent_thread *thread = agent_current_thread;
    if (!thread || !agent_thread_lock(thread))
        return;
    if (agent_thread_is_current(thread))
        lease_announce_process(thread, false);
    agent_thread_unlock(thread);
}

void threads_cover_all(void)
{
    thread_pool_poke_others();
    threads_cover_here();
    announce_process();
    adopt_unknown_threads();
}

/* The child has none of the timers, and the parent keeps the rings. */
void threads_after_fork(void)
{
    struct agent_thread *survivor = agent_current_thread;
    thread_pool_after_fork();
    for (struct agent_thread *thread = agent_thread_first(); thread; thread = agent_thread_next(thread))
        if (thread != survivor && thread->in_use)
            thread_pool_release(thread);
    if (survivor) {
        thread_pool_create_timers(survivor, own_thread_id());
        threads_follow_here();
    } else {
        threads_cover_here();
    }
}
