/* Which pages of a process hold anything. To read one that it has never touched would make it a page table,
 * and servers reserve gigabytes. */
#pragma once

#include <sys/types.h>

#include "contract/vm_layout.h"

/* Returns a descriptor, or -1. */
int page_map_open(pid_t pid);

/* Visits the stretches of a range that are resident or swapped out. Where /proc does not tell, all are. */
void visit_touched_pages(int page_map, vm_address start, vm_address end,
                         void (*visit)(void *context, vm_address start, vm_address end), void *context);
