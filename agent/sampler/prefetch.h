/* A sample that finds its code and data in the caches takes a fraction of the time, but the program has
 * pushed them out since the last one. Asked for together, the misses overlap. Async-signal-safe. */
#pragma once

#include "agent/sampler/thread.h"

/* Only with a ring. */
void prefetch_for_sample(const struct agent_thread *thread);
