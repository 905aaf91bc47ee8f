/* A builtin puts its results, or the metamethod that is to replace it, in its own slot while it still runs.
 * Its code then has to tell which one it is. */
#pragma once

#include "inspect/walk/walk.h"

/* Returns the id of the builtin that the interpreter is in or has called, or 0. */
uint32_t running_builtin(const struct walk *walk, const struct activation *activation,
                         const struct interpreter_rule *rule);
