/* --coroutines: charges each waiting coroutine's time to its stack. It reads the processes while they run,
 * and keeps its own cost to a fixed share of a processor by spacing its rounds. */
#pragma once

#include "cli/sources/wall/blocked_stack.h"

struct capture_writer;
struct coroutine_sampler;

struct coroutine_sampler *coroutine_sampler_create(uint64_t period);
void coroutine_sampler_destroy(struct coroutine_sampler *sampler);

/* Follows a process until it is forgotten. Call it again to tell of its zones. */
void coroutine_sampler_watch(struct coroutine_sampler *sampler, struct blocked_stacks *stacks,
                             const struct record_process *record, struct zone_roots zones);
void coroutine_sampler_forget(struct coroutine_sampler *sampler, const struct blocked_stacks *stacks);

/* A VM that a sample has met need not be searched for. */
void coroutine_sampler_note_vm(struct coroutine_sampler *sampler, const struct blocked_stacks *stacks,
                               vm_address global);

/* Does what is due, and returns the weight that it wrote. The last look for a capture ends every wait. */
uint64_t coroutine_sampler_look(struct coroutine_sampler *sampler, struct capture_writer *writer,
                                bool is_last);
