/* libunwind, loaded privately: linked the ordinary way it would take over the host's exceptions. */
#pragma once

/* Loads it for all walkers of this process. Not async-signal-safe. Returns NULL, or why it failed;
 * native stacks then end in an unknown frame. */
const char *unwind_library_load(void);
