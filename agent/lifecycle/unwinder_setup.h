#pragma once

#include <stdbool.h>

/* Loads libunwind, and has it set itself up now: it would do so in the handler, and take two of the host's
 * descriptors for a pipe that only its own way of reading memory needs. Returns whether it is usable. */
bool unwinder_set_up(void);
