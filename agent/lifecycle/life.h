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

/* Serialises changes to the agent's global state. Fails if this thread already holds the lock, or after
 * `patience` nanoseconds. The timeout avoids deadlock with the loader's lock, which has no fixed order
 * with this one. */
bool life_lock(uint64_t patience);
void life_unlock(void);

/* Whether the agent is awake in the calling process. False in a child of vfork or of a raw clone, which
 * shares or copies the agent's memory but has no timers. */
bool life_is_awake(void);
/* The same, but true in such a child too. */
bool life_has_woken(void);

/* Call it under life_lock. `signal` is used only the first time. */
bool life_wake(enum signal_choice signal, struct option_error *error);

/* After this call, fork waits a bounded time for life_lock, even while the agent is dormant. */
void life_init(void);

/* Accounts for the calling thread's time and lets the recorder catch up, within a bounded time. */
void life_before_exit(void);
void life_before_exec(void);
