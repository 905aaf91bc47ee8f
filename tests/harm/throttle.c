/* Preloaded, it holds the perf task clock to 2,000 signals a second, as perf_event_max_sample_rate would. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>

typedef long system_call(long number, long a, long b, long c, long d, long e, long f);
system_call throttling_syscall __asm__("syscall");

long throttling_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    enum {
        SHORTEST_PERIOD = 500000
    };
    static system_call *next;
    if (!next)
        next = (system_call *)(uintptr_t)dlsym(RTLD_NEXT, "syscall");
    struct perf_event_attr *attributes = (struct perf_event_attr *)a;
    if (number == SYS_perf_event_open && attributes && attributes->sample_period < SHORTEST_PERIOD)
        attributes->sample_period = SHORTEST_PERIOD;
    return next(number, a, b, c, d, e, f);
}
