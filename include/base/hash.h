/* Quick hashes of numbers and addresses, which are no defence against chosen input. Async-signal-safe. */
#pragma once

#include <stdint.h>

/* 2^64 divided by the golden ratio. A product with it spreads nearby numbers evenly over its high bits. */
#define GOLDEN_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* 24 bits, to choose a bucket. */
static inline uint32_t hash_for_bucket(uint64_t word)
{
    return (uint32_t)(word * GOLDEN_MULTIPLIER >> 40);
}

/* The hash of a series of words, with one more. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * GOLDEN_MULTIPLIER;
    return hash ^ hash >> 29;
}
