/* Finds the pages of a process that hold data. Reading an untouched page would allocate page tables in that
 * process, and servers reserve gigabytes. */
#pragma once

#include <sys/types.h>

#include "contract/vm_layout.h"

/* Returns a descriptor, or -1. */
int page_map_open(pid_t pid);

/* Visits the parts of a range that are resident or swapped out, or all of it if /proc does not tell. */
void visit_touched_pages(int page_map, vm_address start, vm_address end,
                         void (*visit)(void *context, vm_address start, vm_address end), void *context);
