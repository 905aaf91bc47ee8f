#pragma once

#include <stdint.h>
#include <string.h>

#define NOP_SIZE UINT64_C(1)
#define VDSO_SYMBOL "__vdso_time"
#define VDSO_NAME "time"
#define HAS_SHORT_PLT_STUBS

static inline uint64_t first_call_target(const void *function)
{
    const char *call = memchr(function, 0xe8, 32);
    int32_t displacement = 0;
    memcpy(&displacement, call + 1, sizeof displacement);
    return (uint64_t)(call + 5 + displacement);
}
