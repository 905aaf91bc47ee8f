/* bare_stop PID WORK: stops each running thread 199 times a second, reads its registers and lets it go.
 * After each round it computes for WORK microseconds, on another processor as ljprof does.
 * At SIGTERM it prints the median pause in nanoseconds, measured as ljprof measures its own. It repairs no
 * system call. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/sources/outside/placement.h"
#include "cli/support/punctual.h"
#include "symbolize/process/arch/traced_registers.h"

static ARRAY(uint64_t) pauses;
static struct placement placement;

static void stop_once(const struct thread_status *status)
{
    pid_t tid = status->tid;
    struct thread_times before, after;
    struct traced_registers registers;
    int news = 0;
    struct thread_stat stat;
    if (!thread_status_stat(status, &stat) || stat.state != 'R')
        return;
    placement_avoid(&placement, stat.processor);
    if (!thread_status_times(status, &before) || thread_status_state(status) != 'R' ||
        ptrace(PTRACE_SEIZE, tid, 0L, 0L) != 0)
        return;
    ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
    uint64_t start = monotonic_now();
    waitpid(tid, &news, __WALL);
    uint64_t stopped = monotonic_now();
    bool is_read = traced_registers_read(tid, &registers);
    uint64_t end = monotonic_now();
    if (is_read && thread_status_times(status, &after)) {
        start += after.queued - before.queued;
        *ARRAY_PUSH(pauses) = end - (start < stopped ? start : stopped);
    }
    ptrace(PTRACE_DETACH, tid, 0L, (long)(news >> 16 ? 0 : WSTOPSIG(news)));
}

static int compare(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

int main(int count, char **words)
{
    sigset_t end;
    sigemptyset(&end);
    sigaddset(&end, SIGTERM);
    sigprocmask(SIG_BLOCK, &end, NULL);
    if (count != 3)
        return 2;
    pid_t pid = (pid_t)strtol(words[1], NULL, 10);
    uint64_t work = strtoull(words[2], NULL, 10) * MILLISECOND / 1000;
    pid_list tids = process_threads(pid);
    struct thread_status *threads = allocate(tids.count, sizeof *threads);
    for (size_t i = 0; i < tids.count; i++)
        thread_status_init_for_stat(&threads[i], pid, tids.items[i]);
    placement_init(&placement, -1);
    ask_for_punctual_wakeups();
    while (sigtimedwait(&end, NULL, &(struct timespec){.tv_nsec = SECOND / 199}) != SIGTERM) {
        placement_begin_round(&placement);
        for (size_t i = 0; i < tids.count; i++)
            stop_once(&threads[i]);
        for (uint64_t done = monotonic_now() + work; monotonic_now() < done;)
            continue;
    }
    free(threads);
    free(tids.items);
    if (!pauses.count)
        return 1;
    qsort(pauses.items, pauses.count, sizeof *pauses.items, compare);
    printf("%llu\n", (unsigned long long)pauses.items[pauses.count / 2]);
    return 0;
}
