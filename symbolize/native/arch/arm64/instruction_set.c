#include "symbolize/native/arch/instruction_set.h"

#include <string.h>

enum {
    INSTRUCTION_SIZE = 4
};

static size_t known_size(const uint8_t *code __attribute__((unused)), size_t left)
{
    return left < INSTRUCTION_SIZE ? left : INSTRUCTION_SIZE;
}

/* The target is the last operand: cbz has a register before it, and tbz the number of a bit too. */
static uint64_t branch_target(csh decoder, const cs_insn *instruction)
{
    const cs_arm64 *detail = &instruction->detail->arm64;
    if (!detail->op_count || !cs_insn_group(decoder, instruction, CS_GRP_BRANCH_RELATIVE))
        return 0;
    const cs_arm64_op *last = &detail->operands[detail->op_count - 1];
    return last->type == ARM64_OP_IMM ? (uint64_t)last->imm : 0;
}

/* Distributions build with branch protection, which starts and ends most functions with one of these.
 * Capstone 4 prints them as numbered hints, or not at all. */
static const char *known_text(const uint8_t *code, size_t size)
{
    static const struct {
        uint32_t bits;
        const char *text;
    } instructions[] = {{0xd503233f, "paciasp"}, {0xd503237f, "pacibsp"},   {0xd50323bf, "autiasp"},
                        {0xd50323ff, "autibsp"}, {0xd503219f, "autia1716"}, {0xd50320ff, "xpaclri"},
                        {0xd65f0bff, "retaa"},   {0xd65f0fff, "retab"},     {0xd503241f, "bti"},
                        {0xd503245f, "bti c"},   {0xd503249f, "bti j"},     {0xd50324df, "bti jc"}};
    for (size_t i = 0; size == INSTRUCTION_SIZE && i < COUNT_OF(instructions); i++)
        if (memcmp(code, &instructions[i].bits, size) == 0)
            return instructions[i].text;
    return NULL;
}

const struct instruction_set arm64_instructions = {.capstone_arch = CS_ARCH_ARM64,
                                                   .capstone_mode = CS_MODE_LITTLE_ENDIAN,
                                                   .known_size = known_size,
                                                   .branch_target = branch_target,
                                                   .known_text = known_text};
