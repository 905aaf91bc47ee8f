/* This file uses raw system calls for signals, because the agent and the host may both
 * wrap libc's functions. */
#include "inspect/layout/child.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_SIZE = 512 * 1024,
    USUAL_DESCRIPTOR_LIMIT = 1024,
    TICK_MILLISECONDS = 10,
    MAX_IDLE_TICKS = 3,
    MIN_PROGRESS_MICROSECONDS = 150,
};

struct job {
    int (*work)(void *context);
    void *context;
    unsigned milliseconds;
};

static int ticks_left; /* in the child only */

static uint64_t set_blocked_signals(uint64_t signals)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signals, &before, sizeof signals);
    return before;
}

static bool arm_deadline(unsigned milliseconds)
{
    const uint64_t default_action[4] = {0};
    struct itimerval deadline = {
        .it_value = {milliseconds / 1000, (suseconds_t)(milliseconds % 1000) * 1000}};
    /* Reset the action before unblocking: a SIGALRM sent to the process group must not run
     * the host's handler. */
    if (syscall(SYS_rt_sigaction, SIGALRM, default_action, NULL, sizeof(uint64_t)) != 0)
        return false;
    set_blocked_signals(~(UINT64_C(1) << (SIGALRM - 1)));
    return syscall(SYS_setitimer, ITIMER_REAL, &deadline, NULL) == 0;
}

void close_all_descriptors(long limit)
{
    if (syscall(__NR_close_range, 0, ~0U, 0) == 0)
        return;
    for (long descriptor = 0; descriptor < limit; descriptor++)
        syscall(SYS_close, descriptor);
}

static int start_job(void *argument)
{
    const struct job *job = argument;
    prctl(PR_SET_DUMPABLE, 0);
    close_all_descriptors(USUAL_DESCRIPTOR_LIMIT);
    ticks_left = (int)job->milliseconds / TICK_MILLISECONDS;
    return arm_deadline(job->milliseconds) ? job->work(job->context) : 1;
}

bool children_share_our_namespace(void)
{
    struct stat own;
    struct stat children;
    /* The link is missing under gVisor. For a new namespace that has no process yet, it dangles. */
    if (stat("/proc/thread-self/ns/pid", &own) != 0 ||
        lstat("/proc/thread-self/ns/pid_for_children", &children) != 0)
        return true;
    return stat("/proc/thread-self/ns/pid_for_children", &children) == 0 && children.st_ino == own.st_ino;
}

int run_in_child(int (*work)(void *context), void *context, unsigned milliseconds)
{
    if (!children_share_our_namespace())
        return CHILD_NOT_STARTED;
    char *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return CHILD_NOT_STARTED;
    struct job job = {work, context, milliseconds};

    /* None of the host's handlers may run in the child. With no clone flags, its exit sends
     * no signal either. */
    uint64_t blocked = set_blocked_signals(UINT64_MAX);
    pid_t child = clone(start_job, stack + STACK_SIZE, 0, &job);
    set_blocked_signals(blocked);
    munmap(stack, STACK_SIZE);
    if (child < 0)
        return CHILD_NOT_STARTED;

    int status = CHILD_NOT_STARTED;
    while (syscall(SYS_wait4, child, &status, __WCLONE, NULL) < 0 && errno == EINTR)
        continue;
    return status;
}

/* Ticks are merged while the child waits for a CPU, so a loaded machine does not cause a false alarm. */
static void check_progress(int number)
{
    static long last_microseconds, last_page_ins;
    static int idle_ticks;
    (void)number;
    struct rusage usage = {0};
    syscall(SYS_getrusage, RUSAGE_SELF, &usage);
    long microseconds = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
                        usage.ru_stime.tv_usec;
    bool is_idle =
        microseconds - last_microseconds < MIN_PROGRESS_MICROSECONDS && usage.ru_majflt == last_page_ins;
    idle_ticks = is_idle ? idle_ticks + 1 : 0;
    last_microseconds = microseconds;
    last_page_ins = usage.ru_majflt;
    if (idle_ticks == MAX_IDLE_TICKS || --ticks_left <= 0)
        syscall(SYS_exit_group, 1);
}

void child_end_when_stuck(void)
{
    const struct itimerval ticks = {{0, TICK_MILLISECONDS * 1000}, {0, TICK_MILLISECONDS * 1000}};
    /* The deadline is still armed while libc's sigaction runs, in case the host has wrapped it. */
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = check_progress, .sa_flags = SA_RESTART}, NULL) ==
        0)
        syscall(SYS_setitimer, ITIMER_REAL, &ticks, NULL);
}
