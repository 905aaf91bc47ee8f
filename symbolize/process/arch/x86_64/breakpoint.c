#include "symbolize/process/arch/breakpoint.h"

enum {
    INT3 = 0xcc,
    FIRST_BYTE = 0xff
};

long code_with_breakpoint(long word)
{
    return (word & ~(long)FIRST_BYTE) | INT3;
}

long code_without_breakpoint(long word, long original)
{
    return (word & ~(long)FIRST_BYTE) | (original & FIRST_BYTE);
}

uint64_t breakpoint_address(const struct traced_registers *registers)
{
    return registers->saved.rip - 1;
}

void traced_set_pc(struct traced_registers *registers, uint64_t pc)
{
    registers->saved.rip = pc;
}

uint64_t traced_first_argument(const struct traced_registers *registers)
{
    return registers->saved.rdi;
}
