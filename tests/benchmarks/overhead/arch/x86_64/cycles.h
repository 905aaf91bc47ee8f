#pragma once

#include <stdint.h>
#include <x86intrin.h>

static inline uint64_t read_cycles(void)
{
    return __rdtsc();
}
