/* The processor's registers at one frame of a stack. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#include "contract/register_numbers_x86_64.h"

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* a bit for each register */
};

/* Async-signal-safe. */
void registers_from_context(const mcontext_t *context, struct registers *out);
