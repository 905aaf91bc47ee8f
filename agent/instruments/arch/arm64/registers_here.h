#pragma once

#include "inspect/arch/registers.h"

/* The registers that unwinding needs, as they are in the calling function. They describe the stack only until
 * that function returns. */
static inline __attribute__((always_inline)) void registers_here(struct registers *out)
{
    register uint64_t *values __asm__("x0") = &out->value[REGISTER_X19];
    __asm__ volatile("stp x19, x20, [%0]\n"
                     "stp x21, x22, [%0, #16]\n"
                     "stp x23, x24, [%0, #32]\n"
                     "stp x25, x26, [%0, #48]\n"
                     "stp x27, x28, [%0, #64]\n"
                     "stp x29, x30, [%0, #80]\n"
                     "mov x1, sp\n"
                     "adr x2, .\n"
                     "stp x1, x2, [%0, #96]\n"
                     :
                     : "r"(values)
                     : "x1", "x2", "memory");
    out->known = ALL_REGISTERS & -REGISTER_BIT(REGISTER_X19);
}
