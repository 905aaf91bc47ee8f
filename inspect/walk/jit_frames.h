/* The frames of an activation that is running a trace, or leaving one. */
#pragma once

#include "inspect/walk/walk.h"

/* Whether a trace is running in the activation's VM, or was when it called out. */
bool is_running_trace(struct reader *reader, const struct activation *activation);

/* Adds the frames for the instruction at `pc`. Returns false, with nothing added, if no trace holds it. */
bool add_trace_frames(struct walk *walk, const struct activation *activation, vm_address pc);

/* The stack pointer with which the running trace makes its calls, or 0. */
vm_address trace_call_sp(struct walk *walk, const struct activation *activation);

/* The return address of the call that it made with that stack pointer, or 0 if that is not certain. */
vm_address trace_return_address(struct walk *walk, const struct activation *activation, vm_address call_sp);

/* Adds the frames of a trace that has not been left yet: nothing has been written back to the Lua stack. */
void add_exit_frames(struct walk *walk, const struct activation *activation, uint32_t trace, uint32_t exit);

/* Adds the frames while lj_trace_exit writes the snapshot back, or afterwards. */
void add_restoring_frames(struct walk *walk, const struct activation *activation, vm_address saved_registers);

/* The GCtrace with this number in the activation's VM, or 0. */
vm_address trace_numbered(struct reader *reader, const struct activation *activation, uint32_t number);
