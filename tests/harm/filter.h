#pragma once

#include <stdbool.h>

/* Installs a seccomp filter under which the call kills the process, or fails with EPERM. */
bool forbid_call(const char *name, bool kills);
