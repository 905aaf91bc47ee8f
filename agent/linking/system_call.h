/* The agent stands in for syscall(), and its own calls must get past that stand-in.
 * So the linker sends them to __wrap_syscall. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

/* syscall() with all its arguments spelt out, so that forwarding it is a tail call: the child of a clone must
 * find no frame of the agent's on its new stack. */
typedef long system_call(long number, long a, long b, long c, long d, long e, long f);

/* Passes a call on to libc. */
system_call system_call_next;

/* Whether the stand-in looks at this call. */
static inline bool system_call_is_watched(long number)
{
    return number == SYS_rt_sigaction || number == SYS_rt_sigprocmask || number == SYS_sigaltstack ||
           number == SYS_prctl || number == SYS_seccomp || number == SYS_execve || number == SYS_execveat;
}

/* Until this is called, calls go straight to the kernel: an allocator may make one while the loader cannot be
 * asked. `first` is the definition that the host's calls reach, which may be another library's wrapper. */
void system_call_resolve(system_call *first, system_call *next);
