#pragma once

#include <sys/types.h>

#include "symbolize/target/access.h"

/* Of a live process, through /proc. `pid` is as we see it, or 0 for one that we cannot see. */
struct target_access process_access(pid_t pid);
