#pragma once

#include <stdint.h>

/* The next of a series of random numbers of 32 bits. Any value will do as the first state. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(*state >> 32);
}
