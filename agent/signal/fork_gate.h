/* Keeps a fork from happening while a handler holds what the child must not inherit: one of libunwind's
 * locks, or a descriptor. Async-signal-safe. */
#pragma once

#include <stdbool.h>

/* Around such work. Entering fails while a fork is under way. */
bool fork_gate_enter(void);
void fork_gate_leave(void);

/* Before a fork, with SIGPROF blocked; after it in the parent; and in the child, where no other thread is
 * left. */
void fork_gate_close(void);
void fork_gate_open(void);
void fork_gate_reset(void);
