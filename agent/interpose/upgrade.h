/* A server that upgrades itself runs its own program again, often with an environment of its own making, as
 * nginx does. The variables that load the agent are put back, so that the recording follows.
 * Async-signal-safe. */
#pragma once

#include <stddef.h>

/* The bytes that upgrade_environment needs for an exec of `path`. 0 if the environment should stay as it is.
 */
size_t upgrade_room(const char *path, char *const *environment);

char *const *upgrade_environment(char *const *environment, void *room);
