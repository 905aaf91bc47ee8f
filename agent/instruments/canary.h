/* A userdata that is garbage from its birth, so that its finalizer runs when the collector's next cycle has
 * swept the heap. It then releases the next one. That tells which allocations have survived a cycle, and it
 * brings the agent back into the VM after a recording, when no sample would, to take its instruments out. */
#pragma once

#include "agent/instruments/attachment.h"

/* Does nothing if the VM has one. */
void canary_release(struct attachment *attachment, lua_State *state);
