/* The true stacks. They come from LuaJIT's own debug API, and owe nothing to the walker or to snapshots. */
#pragma once

#include <lua.h>

#include "tests/oracle/stacks.h"

/* The thread's frames, on top of `resumer`. The VM must be in a state where it could call a hook. */
stack_id truth_of_thread(const struct vm_layout *layout, lua_State *thread, stack_id resumer);

/* The same while the interpreter is dispatching a bytecode, when its registers hold BASE and PC. */
stack_id truth_at_dispatch(const struct vm_layout *layout, lua_State *thread, stack_id resumer,
                           vm_address base, vm_address pc, vm_address c_frame);

/* Hooks do not fire in traces. So the function on top of the thread's stack is first run in a child,
 * interpreted and under a hook, which lists an event for each bytecode and each call.
 *
 * Each number that comes from the first argument by sums, products, quotients and math.sqrt marks the event
 * that first computes it. When the stepped run computes that number, it is at that event. Marks change
 * nothing in a trace: they need neither a store nor a guard. */
void reference_run(const struct vm_description *vm, lua_State *thread, int argument_count);

/* The number that the function returned. */
double reference_result(void);

/* Events count from 1. */
stack_id reference_stack(uint32_t event);

/* 0 if the number, given by its bits, marks none. */
uint32_t reference_event_marked_by(uint64_t number);

/* The marked event after or before `event`, or else the last or the first of all. */
uint32_t reference_next_mark(uint32_t event);
uint32_t reference_previous_mark(uint32_t event);
