/* The native stacks that the threads of a process are on. A lua_State that is inside a C call on any other
 * stack belongs to a fiber that has been switched away from. */
#pragma once

#include "symbolize/process/thread_status.h"
#include "symbolize/vm/vm_search.h"

/* Initialise it to zero and set the pid. For a core, leave the pid 0 and add its stack pointers. */
struct busy_stacks {
    pid_t pid;
    struct address_range main_stack;
    ARRAY(vm_address) pointers;
    bool has_runner; /* a thread is running, so its stack pointer is not known */
    bool is_current;
    ARRAY(struct thread_status) threads;
    uint64_t next_listing;
};

/* `c_frame` is the innermost of the lua_State, and `current_c_frame` that of the VM's last to run, or 0. */
bool busy_stacks_hold(struct busy_stacks *stacks, vm_address c_frame, vm_address current_c_frame);

/* Makes the next query read the threads again, if it needs them. */
static inline void busy_stacks_forget(struct busy_stacks *stacks)
{
    stacks->is_current = false;
}

void busy_stacks_deinit(struct busy_stacks *stacks);
