/* The canary is an unreferenced userdata, so its finalizer runs once the next GC cycle has swept the heap.
 * The finalizer creates the next canary. This shows which allocations have survived a cycle. It also lets the
 * agent run in the VM after a recording has ended, to remove its instruments. */
#pragma once

#include "agent/instruments/attachment.h"

/* Creates a canary, unless the VM already has one. */
void canary_release(struct attachment *attachment, lua_State *state);
