/* Points other modules' imports of the interposed functions at the agent, where the loader has not: in all
 * modules if the agent came by dlopen, and else in those that were loaded with RTLD_DEEPBIND. */
#pragma once

/* Call it when the agent is loaded. */
void redirect_init(void);

/* For an agent that came by dlopen. `library` is its path. Calls the loader, so not under life_lock. */
void redirect_prepare(const char *library);

/* Only under life_lock. Catches up with the loader. */
void redirect_new_modules(void);
