/* Finds the session of a running process, and becomes its recorder. */
#pragma once

#include <sys/types.h>

#include "contract/options.h"
#include "contract/session.h"

/* Looks at the process, then at its descendants. Leaves the session in RECORDER_STARTING, or returns NULL. */
struct session *attach_to_process(pid_t pid, bool *is_denied, struct option_error *error);
