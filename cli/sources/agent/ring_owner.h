/* The process and thread that a ring belongs to. */
#pragma once

#include "cli/sources/agent/rings.h"

/* Takes in the RECORD_PROCESS in rings->payload. Returns false if it is damaged or out of place. */
bool ring_owner_read_process(const struct rings *rings, struct ring_reader *reader, uint32_t size);

/* Whether the thread belongs to this recording. */
bool ring_owner_is_wanted(const struct rings *rings, const struct ring_reader *reader);

/* Gives the process and the thread their ids in the current capture. */
void ring_owner_define(const struct rings *rings, struct ring_reader *reader);

/* False if that cannot be determined. */
bool ring_owner_has_ended(const struct ring_reader *reader);
