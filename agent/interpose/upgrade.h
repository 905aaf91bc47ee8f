/* A server that upgrades itself, such as nginx, execs its own program again, often with a new environment. We
 * put back the variables that load the agent, so that the recording continues. Async-signal-safe. */
#pragma once

#include <stddef.h>

/* The bytes that upgrade_environment needs for an exec of `path`.
 * 0 if the environment should stay as it is. */
size_t upgrade_room(const char *path, char *const *environment);

char *const *upgrade_environment(char *const *environment, void *room);
