#pragma once

#include <stdbool.h>

/* Loads libunwind and initialises it now. Otherwise it would initialise itself in the signal handler, and use
 * two of the host's descriptors for a pipe that ljprof does not need. Returns whether it is usable. */
bool unwinder_set_up(void);
