#pragma once

#include "contract/vm_layout.h"

/* Returns code for the dispatch table of a VM of the given build. It clears the trace event's bit in the mask
 * that lies `mask_offset` from that table, and goes on to `target`. */
vm_address event_gate(unsigned build, int32_t mask_offset, vm_address target);
