/* Checks that what a walk has found belongs to the walked thread. Threads may share a VM, and therefore its
 * vmstate, and the stacks of fibers may be adjacent. */
#pragma once

#include "inspect/walk/walk.h"

/* Whether an activation that a search found, above a frame that cannot be unwound, is on the same stack.
 * `call_sp` is the stack pointer with which that activation made its last call. */
bool activation_is_own(struct walk *walk, const struct activation *activation, vm_address call_sp);

/* Whether this thread is the one doing the GC, compilation or trace exit that the VM's state reports. `top`
 * is the activation's innermost frame. */
bool vm_work_is_own(const struct walk *walk, const struct activation *activation, struct frame top,
                    enum vm_state state);
