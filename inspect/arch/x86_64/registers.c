#include "inspect/arch/registers.h"

void registers_from_context(const mcontext_t *context, struct registers *out)
{
    static const uint8_t in_context[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                       REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int number = 0; number < REGISTER_COUNT; number++)
        out->value[number] = (uint64_t)context->gregs[in_context[number]];
    out->known = ALL_REGISTERS;
}
