/* The least that any SIGPROF profiler costs: the same clock as ljprof's, and a handler that only counts.
 * Preload it with FLOOR_HZ set. It covers each process's main thread. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long frequency;
static volatile long signal_count;

static void count_signal(int number)
{
    (void)number;
    signal_count++;
}

static void start_clock(void)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = (uint64_t)(1000000000 / frequency),
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1,
                                         .remove_on_exec = 1};
    int clock = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    struct f_owner_ex owner = {F_OWNER_TID, gettid()};
    if (clock < 0 || fcntl(clock, F_SETOWN_EX, &owner) || fcntl(clock, F_SETSIG, SIGPROF) ||
        fcntl(clock, F_SETFL, O_ASYNC)) {
        perror("floor: the benchmark needs perf_event_open (sysctl kernel.perf_event_paranoid=2)");
        _exit(1);
    }
}

__attribute__((constructor)) static void start(void)
{
    const char *setting = getenv("FLOOR_HZ");
    frequency = setting ? strtol(setting, NULL, 10) : 0;
    if (frequency <= 0)
        return;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL);
    pthread_atfork(NULL, NULL, start_clock);
    start_clock();
}

__attribute__((destructor)) static void finish(void)
{
    fprintf(stderr, "floor: %ld samples\n", signal_count);
}
