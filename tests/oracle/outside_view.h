/* This process as the sampler from outside sees it: modules from /proc, a layout that was found with no
 * scratch VM, and copies of pages. Only the registers still come from the stepper's signal. */
#pragma once

#include "contract/vm_description.h"
#include "inspect/walk/walker.h"

/* Points the walker at that view. Call it below a Lua frame. */
const struct vm_description *outside_view_init(struct walker *walker);

/* Drops the copies. Async-signal-safe. */
void outside_view_forget(void);
