/* Runs a command under ptrace, and stops it whenever a VM is about to be destroyed: at lua_close, and at the
 * end of a process. It follows the command's children, but not the programs that Lua code starts. */
#pragma once

#include <sys/types.h>

#include "contract/vm_layout.h"
#include "inspect/arch/registers.h"

struct vm_ending {
    pid_t pid, tid; /* only that thread is sure to be stopped */
    struct registers registers;
    vm_address state; /* what lua_close was given, or 0 at the end of the process */
};

struct close_watch {
    void (*on_ending)(void *context, const struct vm_ending *ending);
    void *context;
    /* The results. */
    int wait_status;
    int trace_error, start_error; /* an errno, if the command could not be traced, or started */
    pid_t pid;
};

/* Returns when the command has ended, and every process with Lua that it left behind. It returns in a child
 * of the calling process, which waits for that child and exits as it does. */
void close_watch_run(struct close_watch *watch, char **words);
