/* Leaving a trace writes the frames of its inlined functions to the Lua stack,
 * and moves L->base above them. */
#pragma once

#include "inspect/walk/walk.h"

/* Returns the base that the trace ran at, however far lj_trace_exit has got with this exit.
 * `saved_registers` is where the exit handler has put the trace's. */
vm_address base_before_restoring(const struct walk *walk, const struct activation *activation,
                                 vm_address trace, uint32_t exit, vm_address saved_registers);
