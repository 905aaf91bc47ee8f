/* RECORD_ZONES lists the open zones for the next sample whose facts have a zone. Names are sent each time, so
 * a program may make up as many as it likes. RECORD_ZONE_END has the same form, and ends the last zone. */
#pragma once

#include <stdint.h>

enum {
    ZONE_MAX_NAME = 200,
    ZONE_MAX_DEPTH = 32
};

/* Padded to 8 bytes. */
struct record_zone {
    uint64_t start; /* CLOCK_MONOTONIC, and unique in the process; 0 if the zone is not timed */
    uint64_t name_size;
    char name[];
};

struct record_zones {
    uint64_t end;    /* of a RECORD_ZONE_END */
    uint8_t zones[]; /* struct record_zone, outermost first, to the record's end */
};

static inline uint32_t record_zone_size(uint32_t name_size)
{
    return (uint32_t)sizeof(struct record_zone) + ((name_size + 7) & ~7U);
}
