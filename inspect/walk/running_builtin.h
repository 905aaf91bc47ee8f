/* A builtin overwrites its own stack slot while it still runs, with a result or with the metamethod that
 * replaces it. It must then be identified by its code. */
#pragma once

#include "inspect/walk/walk.h"

/* Returns the id of the builtin that the interpreter is in or has called, or 0. */
uint32_t running_builtin(const struct walk *walk, const struct activation *activation,
                         const struct interpreter_rule *rule);
