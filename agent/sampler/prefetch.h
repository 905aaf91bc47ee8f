/* A sample is much faster with its code and data in the CPU caches, but the host has evicted them since the
 * last one. Prefetching them all at once overlaps the misses. Async-signal-safe. */
#pragma once

#include "agent/sampler/thread.h"

/* The thread must have a ring.
 * `pc` is where the walk will start, or 0 if that is not known yet. */
void prefetch_for_sample(struct agent_thread *thread, vm_address pc);
