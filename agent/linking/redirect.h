/* A library that came by dlopen stands in for nothing. So that the host is as safe then as with a preload,
 * this points the other modules' imports of the interposed functions at the agent. */
#pragma once

/* `library` is the agent's own path. Calls the loader, so not under life_lock. */
void redirect_prepare(const char *library);

/* Only under life_lock. The first does nothing in a preloaded agent, and the second nothing until the first.
 */
void redirect_all_modules(void);
void redirect_new_modules(void);
