/* A Lua stack that grows is copied and freed, and L->base points into the old one for some time after. */
#pragma once

#include "inspect/walk/walk.h"

/* A walk from `base` has ended at `below`, which is 0 if it failed. If the stack has been moved, returns the
 * new address of the frame at `base`; otherwise 0. */
vm_address base_in_moved_stack(const struct walk *walk, const struct activation *activation, vm_address base,
                               vm_address below);
