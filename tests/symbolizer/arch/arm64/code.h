#pragma once

#include "inspect/arch/instruction.h"

#define NOP_SIZE UINT64_C(4)
#define VDSO_SYMBOL "__kernel_clock_getres"
#define VDSO_NAME VDSO_SYMBOL

static inline uint64_t first_call_target(const void *function)
{
    const uint32_t *word = function;
    while (branch_of(*word).kind != BRANCH_CALL)
        word++;
    return (uint64_t)((const char *)word + branch_of(*word).distance);
}
