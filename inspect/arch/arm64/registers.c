#include "inspect/arch/registers.h"

void registers_from_context(const mcontext_t *context, struct registers *out)
{
    for (int number = 0; number <= REGISTER_LR; number++)
        out->value[number] = context->regs[number];
    out->value[REGISTER_SP] = context->sp;
    out->value[REGISTER_PC] = context->pc;
    out->known = ALL_REGISTERS;
}
