/* Writing to the calling thread's ring from outside the handler. */
#pragma once

#include "agent/sampler/sampling.h"

/* These two return having written nothing if no recording is under way or the ring is full. */
bool emit_record(uint32_t type, const void *payload, uint32_t size);
void emit_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The rest may be called only between agent_thread_enter and agent_thread_leave. */

/* Calls `function` as guarded_reads_run does,
 * with the registers from which it may walk the caller's stack. */
typedef void (*reading_function)(struct agent_thread *thread, const struct registers *registers,
                                 void *argument);
void read_from_here(struct agent_thread *thread, reading_function function, void *argument);

/* Fills thread->work->stack, starting at the caller of the Lua allocator. The GC phase is always set, because
 * it tells which cycle can first collect the new block. */
void walk_from_allocator(struct agent_thread *thread);
