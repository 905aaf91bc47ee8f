/* Runs code that reads the host's memory so that no read can fault,
 * whatever other threads unmap meanwhile. Async-signal-safe. */
#pragma once

#include "agent/sampler/thread.h"

/* Calls `function` on the thread's signal stack, with signals blocked and thread->work->walker.reader set up.
 * `interrupted` is the context in the agent's signal handler, and NULL elsewhere. Only while locked. */
void guarded_reads_run(struct agent_thread *thread, const ucontext_t *interrupted, void (*function)(void *),
                       void *argument);
