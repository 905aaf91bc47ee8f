/* Remembers what a ring's slots were last defined as. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"

struct slot {
    uint64_t address;
    uint32_t content; /* a hash that distinguishes objects that reuse this address */
    uint32_t round;   /* the last sample that used it; it is not reassigned during that sample */
};

/* Where the search for an address begins. */
static inline uint16_t slot_table_home(uint32_t count, uint64_t address)
{
    return (uint16_t)(hash_for_bucket(address) & (count - 1));
}

/* Returns the index of the slot that holds `address`, or else of one that may be assigned to it, or NO_SLOT.
 * The caller compares address and content, and stores them only once the definition is committed. `count` is
 * a power of two, and `round` is never 0. */
uint16_t slot_table_find(const struct slot *slots, uint32_t count, uint64_t address, uint32_t round);
