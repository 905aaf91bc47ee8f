#pragma once

#include <sys/syscall.h>
#include <unistd.h>

/* gettid, which glibc has only from 2.30 on. Async-signal-safe. */
static inline pid_t own_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}
