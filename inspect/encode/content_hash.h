/* Hashes that tell whether what is at an address is still what was sent. Async-signal-safe. */
#pragma once

#include "base/hash.h"
#include "inspect/memory/reader.h"

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * GOLDEN_MULTIPLIER;
    return hash ^ hash >> 32;
}

/* `size` is a multiple of 4. */
static inline uint64_t mix_memory(struct reader *reader, uint64_t hash, vm_address address, uint32_t size)
{
    for (; size >= 8; size -= 8, address += 8)
        hash = mix(hash, read_u64(reader, address));
    return size ? mix(hash, read_u32(reader, address)) : hash;
}
