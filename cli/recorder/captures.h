/* The captures of a recording, one after another. A failure goes to recorder->failure. */
#pragma once

#include "cli/recorder/recorder.h"

bool captures_begin(struct recorder *recorder);

/* Writes the header again, and the notices, with what is known by now. */
void captures_describe(struct recorder *recorder);

/* Makes the file once Lua has run. Call it after each drain. */
void captures_tend(struct recorder *recorder);

void captures_flush(struct recorder *recorder);
void captures_end(struct recorder *recorder);
