/* The captures of a recording, one after another. A failure goes to recorder->failure. */
#pragma once

#include "cli/recorder/recorder.h"

bool captures_begin(struct recorder *recorder);

/* Brings the header up to date, and makes the file once Lua has run. Call it after each collection. */
void captures_tend(struct recorder *recorder);

void captures_flush(struct recorder *recorder);
void captures_end(struct recorder *recorder);
