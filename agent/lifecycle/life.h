/* The agent's life in a process.
 *
 *   dormant   No Lua has been found: no handler, no timer, and every interposed function passes straight on.
 *   awake     The handler is installed and each thread has its timers. They follow current_session(): they
 * sample while it has an epoch, and otherwise only look out for one.
 *
 * An agent never goes back to being dormant. */
#pragma once

#include "base/clock.h"
#include "contract/options.h"

/* Serialises all that changes the agent as a whole. Fails if this thread holds it already, or after
 * `patience` nanoseconds: the loader's lock may be taken before or after it. */
bool life_lock(uint64_t patience);
void life_unlock(void);

/* Whether the agent is awake in this very process: a child of vfork or of a raw clone shares or copies its
 * memory, but has no timers. */
bool life_is_awake(void);
/* The same, but true in such a child too. */
bool life_has_woken(void);

/* Only while locked. `signal` counts the first time. */
bool life_wake(enum signal_choice signal, struct option_error *error);

/* From here on, also while dormant, a fork waits a bounded time for the lock. */
void life_init(void);

/* Accounts for the calling thread's time and lets the recorder catch up, within a bounded time. */
void life_before_exit(void);
void life_before_exec(void);
