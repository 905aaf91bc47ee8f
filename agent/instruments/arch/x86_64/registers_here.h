#pragma once

#include "inspect/arch/registers.h"

/* The registers that unwinding needs, as they are in the calling function. They describe the stack only until
 * that function returns. */
static inline __attribute__((always_inline)) void registers_here(struct registers *out)
{
    __asm__ volatile("mov %%rbx, %c[rbx](%[values])\n"
                     "mov %%rbp, %c[rbp](%[values])\n"
                     "mov %%r12, %c[r12](%[values])\n"
                     "mov %%r13, %c[r12] + 8(%[values])\n"
                     "mov %%r14, %c[r12] + 16(%[values])\n"
                     "mov %%r15, %c[r12] + 24(%[values])\n"
                     "mov %%rsp, %c[sp](%[values])\n"
                     "lea 0(%%rip), %%rax\n"
                     "mov %%rax, %c[pc](%[values])\n"
                     :
                     : [values] "D"(out->value), [rbx] "i"(8 * REGISTER_RBX), [rbp] "i"(8 * REGISTER_RBP),
                       [r12] "i"(8 * REGISTER_R12), [sp] "i"(8 * REGISTER_SP), [pc] "i"(8 * REGISTER_PC)
                     : "rax", "memory");
    out->known = 1U << REGISTER_RBX | 1U << REGISTER_RBP | 0xfU << REGISTER_R12 | 1U << REGISTER_SP |
                 1U << REGISTER_PC;
}
