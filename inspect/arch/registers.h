/* The processor's registers at one frame of a stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "contract/arch/registers.h"

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* a bit for each register */
};

/* Async-signal-safe. */
void registers_from_context(const mcontext_t *context, struct registers *out);

static inline bool register_known(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}
