/* libunwind, loaded privately: linked the ordinary way it would take over the host's exceptions. */
#pragma once

#include <stdbool.h>

/* Loads it for all walkers of this process. Not async-signal-safe. Returns NULL, or why it failed;
 * native stacks then end in an unknown frame. */
const char *unwind_library_load(void);

/* libunwind has locks, so no thread may be inside it at a fork. Call the first before a fork, with SIGPROF
 * blocked, and the second after it in both processes. */
void unwind_library_hold(void);
void unwind_library_release(void);
