/* Points other modules' imports of the interposed functions at the agent, where the loader has not: in all
 * modules if the agent was loaded by dlopen, and otherwise in those that were loaded with RTLD_DEEPBIND. */
#pragma once

/* Call it when the agent is loaded. */
void redirect_init(void);

/* For an agent that was loaded by dlopen. `library` is its path. Calls the loader, so not under life_lock. */
void redirect_prepare(const char *library);

/* Redirects the modules that were loaded since the last call. Call it under life_lock. */
void redirect_new_modules(void);
