#pragma once

#include <stdbool.h>

/* Installs a seccomp filter. The action is "kill", "deny" (EPERM) or "absent" (ENOSYS). */
bool forbid_call(const char *name, const char *action);
