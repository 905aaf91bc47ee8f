#include "cli/annotate/bytecode_text.h"

#include "base/allocate.h"
#include "symbolize/lua/bytecode.h"

#include <string.h>

enum operand_form {
    FORM_A_D,
    FORM_A,
    FORM_D,
    FORM_A_B_C,
    FORM_A_SIGNED,
    FORM_A_JUMP
};

static enum operand_form form_of(enum opcode opcode)
{
    static const struct {
        enum opcode first, last;
        enum operand_form form;
    } runs[] = {
        {OP_IST, OP_ISF, FORM_D},
        {OP_ADDVN, OP_CAT, FORM_A_B_C},
        {OP_KSHORT, OP_KSHORT, FORM_A_SIGNED},
        {OP_UCLO, OP_UCLO, FORM_A_JUMP},
        {OP_TGETV, OP_TSETB, FORM_A_B_C},
        {OP_TSETR, OP_CALL, FORM_A_B_C},
        {OP_ITERC, OP_VARG, FORM_A_B_C},
        {OP_ISNEXT, OP_ISNEXT, FORM_A_JUMP},
        {OP_FORI, OP_IFORL, FORM_A_JUMP},
        {OP_ITERL, OP_IITERL, FORM_A_JUMP},
        {OP_LOOP, OP_ILOOP, FORM_A_JUMP},
        {OP_JMP, OP_JMP, FORM_A_JUMP},
        {OP_BAND, OP_BSAR, FORM_A_B_C},
        {OP_FUNCF, OP_FUNCCW, FORM_A},
        /* Their D is the number of a trace, which a flush may since have given to another. */
        {OP_JFORL, OP_JFORL, FORM_A},
        {OP_JITERL, OP_JITERL, FORM_A},
        {OP_JLOOP, OP_JLOOP, FORM_A},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        if (opcode >= runs[i].first && opcode <= runs[i].last)
            return runs[i].form;
    return FORM_A_D;
}

static enum opcode find_opcode(const char *names, uint8_t number)
{
    for (; number && strchr(names, ' '); number--)
        names = strchr(names, ' ') + 1;
    size_t length = number ? 0 : strcspn(names, " ");
    enum opcode opcode = 0;
    while (opcode < OP_UNKNOWN &&
           (strncmp(opcode_name(opcode), names, length) != 0 || opcode_name(opcode)[length]))
        opcode++;
    return opcode;
}

char *bytecode_text(uint32_t word, uint32_t position, const char *opcode_names)
{
    enum opcode opcode = find_opcode(opcode_names, (uint8_t)word);
    struct instruction instruction = {.a = (uint8_t)(word >> 8), .d = (uint16_t)(word >> 16)};
    if (opcode == OP_UNKNOWN)
        return format_text("0x%08x", word);
    const char *name = opcode_name(opcode);
    switch (form_of(opcode)) {
    case FORM_A:
        return format_text("%-6s %3u", name, instruction.a);
    case FORM_D:
        return format_text("%-6s     %3u", name, instruction.d);
    case FORM_A_B_C:
        return format_text("%-6s %3u %3u %3u", name, instruction.a, instruction_b(instruction),
                           instruction_c(instruction));
    case FORM_A_SIGNED:
        return format_text("%-6s %3u %3d", name, instruction.a, (int16_t)instruction.d);
    case FORM_A_JUMP:
        return format_text("%-6s %3u => %04u", name, instruction.a, jump_target(instruction, position));
    default:
        return format_text("%-6s %3u %3u", name, instruction.a, instruction.d);
    }
}
