/* How a command that ljprof ran has ended, as a shell would tell it. */
#pragma once

#include <sys/wait.h>

enum {
    EXIT_RECORD_FAILED = 125,
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128 /* plus the signal's number */
};

static inline int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNALLED + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
