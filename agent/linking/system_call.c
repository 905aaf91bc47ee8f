#include "agent/linking/system_call.h"

#include <errno.h>

#include "agent/linking/arch/kernel_calls.h"

static long call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    enum {
        LARGEST_ERROR = 4095
    };
    long result = kernel_call(number, a, b, c, d, e, f);
    if (result >= 0 || result < -LARGEST_ERROR)
        return result;
    errno = (int)-result;
    return -1;
}

static system_call *first_definition = call_kernel, *next_definition = call_kernel;

void system_call_resolve(system_call *first, system_call *next)
{
    first_definition = first;
    next_definition = next;
}

long system_call_next(long number, long a, long b, long c, long d, long e, long f)
{
    return next_definition(number, a, b, c, d, e, f);
}

system_call __wrap_syscall; /* NOLINT: the linker's name */
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) /* NOLINT */
{
    return (system_call_is_watched(number) ? call_kernel : first_definition)(number, a, b, c, d, e, f);
}
