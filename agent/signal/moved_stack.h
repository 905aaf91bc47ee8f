/* A Lua stack that grows is copied, and L->base points into the old copy until the new slots are cleared. */
#pragma once

#include "agent/signal/walk.h"

/* Returns where the frame at `base` lies in the thread's present stack, or `base` if that cannot be told. */
vm_address follow_moved_stack(const struct walk *walk, const struct activation *activation, vm_address base);
