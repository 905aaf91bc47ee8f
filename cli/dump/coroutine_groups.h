/* Adds a process's waiting coroutines to a dump, one stack for all that are alike. */
#pragma once

#include "cli/dump/dump.h"

/* Searches the heaps of subject->vms until `deadline` at most, and warns if that was too soon. */
void dump_coroutines(struct dump_subject *subject, uint64_t deadline);
