/* The optional system calls that the sandbox, if there is one, is known to allow. Async-signal-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum call_group {
    CALLS_SESSION = 1 << 0, /* shared memory and timers */
    CALLS_PERF = 1 << 1,
    CALLS_COPY = 1 << 2,    /* process_vm_readv */
    CALLS_CONTROL = 1 << 3, /* prctl and getcwd */
    CALLS_USAGE = 1 << 4,   /* getrusage */
    CALLS_ACTIONS = 1 << 5, /* rt_sigaction */
    CALLS_ALL = (1 << 6) - 1
};

bool calls_are_allowed(enum call_group group);
void calls_allow_only(unsigned groups);
