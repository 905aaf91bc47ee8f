/* Proofs that what a walk has found is the walked thread's. Threads may share a VM, and so its state, and the
 * stacks of fibers may lie side by side. */
#pragma once

#include "inspect/walk/walk.h"

/* Whether an activation that a search found, above a frame that cannot be unwound, is on the same stack.
 * `call_sp` is the stack pointer with which that activation made its last call. */
bool activation_is_own(struct walk *walk, const struct activation *activation, vm_address call_sp);

/* Whether it is this thread that collects, compiles or leaves a trace, as the VM's state says. `top` is the
 * activation's innermost frame. */
bool vm_work_is_own(const struct walk *walk, const struct activation *activation, struct frame top,
                    enum vm_state state);
