#include "symbolize/process/arch/breakpoint.h"

#define BRK 0xd4200000L
#define FIRST_INSTRUCTION 0xffffffffL

long code_with_breakpoint(long word)
{
    return (word & ~FIRST_INSTRUCTION) | BRK;
}

long code_without_breakpoint(long word, long original)
{
    return (word & ~FIRST_INSTRUCTION) | (original & FIRST_INSTRUCTION);
}

uint64_t breakpoint_address(const struct traced_registers *registers)
{
    return registers->saved.pc;
}

void traced_set_pc(struct traced_registers *registers, uint64_t pc)
{
    registers->saved.pc = pc;
}

uint64_t traced_first_argument(const struct traced_registers *registers)
{
    return registers->saved.regs[0];
}
