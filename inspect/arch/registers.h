/* The processor's registers at one frame of a stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "contract/arch/registers.h"

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; /* a bit for each register */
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
    registers->known |= REGISTER_BIT(number);
}
