/* bare_stop PID SECONDS: stops each running thread 199 times a second, reads its registers and lets it go.
 * Prints the median pause in nanoseconds, measured as ljprof measures its own. It repairs no system call. */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/support/punctual.h"
#include "symbolize/process/arch/traced_registers.h"

static ARRAY(uint64_t) pauses;

static void stop_once(pid_t pid, pid_t tid)
{
    struct thread_status status = {.pid = pid, .tid = tid, .times_file = -1};
    struct thread_times before, after;
    struct traced_registers registers;
    int news = 0;
    if (!thread_status_times(&status, &before) || thread_status_state(&status) != 'R' ||
        ptrace(PTRACE_SEIZE, tid, 0L, 0L) != 0)
        return;
    ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
    uint64_t start = monotonic_now();
    waitpid(tid, &news, __WALL);
    uint64_t stopped = monotonic_now();
    bool is_read = traced_registers_read(tid, &registers);
    uint64_t end = monotonic_now();
    if (is_read && thread_status_times(&status, &after)) {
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
    if (count != 3)
        return 2;
    pid_t pid = (pid_t)strtol(words[1], NULL, 10);
    ask_for_punctual_wakeups();
    for (uint64_t end = monotonic_now() + (uint64_t)(strtod(words[2], NULL) * 1e9); monotonic_now() < end;) {
        pid_list tids = process_threads(pid);
        nanosleep(&(struct timespec){.tv_nsec = SECOND / 199}, NULL);
        for (size_t i = 0; i < tids.count; i++)
            stop_once(pid, tids.items[i]);
        free(tids.items);
    }
    if (!pauses.count)
        return 1;
    qsort(pauses.items, pauses.count, sizeof *pauses.items, compare);
    printf("%llu\n", (unsigned long long)pauses.items[pauses.count / 2]);
    return 0;
}
