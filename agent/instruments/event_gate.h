#pragma once

#include "contract/vm_layout.h"

/* What the stub of one build reads. */
struct gate_data {
    _Atomic int64_t mask_offset;
    _Atomic vm_address target;
};

/* Returns a stub for the dispatch table of a VM of the given build. The stub clears the trace event's bit in
 * the event mask, which is at `mask_offset` in global_State, and jumps to `target`. */
vm_address event_gate(unsigned build, const struct vm_layout *layout, int32_t mask_offset, vm_address target);
