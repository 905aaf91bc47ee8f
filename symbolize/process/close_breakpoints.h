/* The breakpoints of one traced process: on each lua_close, and where its loader announces a library. */
#pragma once

#include <sys/types.h>

#include "base/allocate.h"
#include "contract/vm_layout.h"

struct breakpoint {
    vm_address address;
    long original;
    bool is_close;
};

/* Initialise it to zero. `tid` below is any thread of the process that is in a ptrace stop. */
struct close_breakpoints {
    ARRAY(struct breakpoint) set;
};

/* Updates the breakpoints for the modules that are loaded now. */
void close_breakpoints_update(struct close_breakpoints *breakpoints, pid_t tid);

const struct breakpoint *breakpoint_at(const struct close_breakpoints *breakpoints, vm_address address);
bool has_close_breakpoint(const struct close_breakpoints *breakpoints);

void breakpoint_insert(const struct breakpoint *breakpoint, pid_t tid);
void breakpoint_remove(const struct breakpoint *breakpoint, pid_t tid);
