/* What the agent's life cycle tells the instruments: --precise, --mode alloc, --jit-events, --perf-map and
 * --jitdump. They learn what is wanted from the session (agent/sampler/instrument_state.h). */
#pragma once

#include "inspect/layout/discover.h"
#include "inspect/memory/target.h"

/* Call it when a build is complete, best before it has made a VM. One thread at a time. */
void instruments_add_build(const struct vm_build *build, const struct lua_module *module);

/* Call it when this process has started or stopped a recording. */
void instruments_update(void);

/* In the child, once this_process.identity is its own. */
void instruments_after_fork(void);
