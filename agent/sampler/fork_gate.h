/* Keeps a fork from happening while a handler holds what the child must not inherit: one of libunwind's
 * locks, or a descriptor. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "inspect/unwind/library.h"

/* Call these around such work. Entering fails during a fork. All signals are blocked in between, because a
 * host's signal handler that forked there would wait for its own thread. */
bool fork_gate_enter(uint64_t *signal_mask);
void fork_gate_leave(uint64_t signal_mask);
extern const struct unwind_guard fork_gate_guard;

/* Before a fork, with the sampling signal blocked; after it in the parent; and in the child, where no other
 * thread is left. */
void fork_gate_close(void);
void fork_gate_open(void);
void fork_gate_reset(void);
