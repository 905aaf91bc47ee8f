/* Searches a running process for VMs, a little at a time. */
#pragma once

#include <sys/types.h>

#include "symbolize/vm/vm_search.h"

/* Initialise it to zero. */
struct vm_sweep {
    ARRAY(struct address_range) ranges; /* yet to be searched, the last first */
    int page_map;
    bool is_open;
};

/* Lists the memory that the process has now. */
void vm_sweep_begin(struct vm_sweep *sweep, pid_t pid);

/* Searches until all is done, and then returns true, or until `deadline` on the monotonic clock. */
bool vm_sweep_continue(struct vm_sweep *sweep, struct reader *reader, const struct target *target,
                       uint64_t deadline, found_vm_list *vms);

/* Leaves it as if zeroed. */
void vm_sweep_end(struct vm_sweep *sweep);
