/* A Lua stack that grows is copied and freed, and L->base points into the old one for some time after. */
#pragma once

#include "agent/signal/walk.h"

/* For a walk from `base` that has failed: returns where that frame has moved to, or 0. */
vm_address base_in_moved_stack(const struct walk *walk, const struct activation *activation, vm_address base);
