#include "symbolize/native/arch/instruction_set.h"

#include <string.h>

enum {
    VEX_2 = 0xc5,
    VEX_3 = 0xc4,
    EVEX = 0x62,
    MAP_0F = 1,
    MAP_0F3A = 3,
    LONGEST_INSTRUCTION = 15
};

/* The size of a ModRM byte with the SIB byte and the displacement that it calls for. */
static size_t operand_size(const uint8_t *bytes)
{
    unsigned mode = bytes[0] >> 6;
    bool has_sib = mode != 3 && (bytes[0] & 7) == 4;
    bool has_no_base = mode == 0 && (bytes[has_sib] & 7) == 5;
    return 1U + has_sib + (mode == 1) + (mode == 2 || has_no_base ? 4U : 0U);
}

/* Capstone 4 lacks much of AVX-512, which the C library's string functions use. Without the size of such an
 * instruction, its bytes would be decoded as others. Returns 0 for one that is not VEX or EVEX. */
static size_t vector_instruction_size(const uint8_t *code, size_t left)
{
    uint8_t bytes[LONGEST_INSTRUCTION] = {0};
    memcpy(bytes, code, left < sizeof bytes ? left : sizeof bytes);
    if (bytes[0] != VEX_2 && bytes[0] != VEX_3 && bytes[0] != EVEX)
        return 0;
    size_t size = 2U + (bytes[0] != VEX_2) + (bytes[0] == EVEX);
    unsigned map = bytes[0] == VEX_2 ? MAP_0F : bytes[1] & 7U;
    uint8_t opcode = bytes[size++];
    if (map != MAP_0F || opcode != 0x77) /* vzeroupper */
        size += operand_size(bytes + size);
    /* An immediate byte: shuffles, shifts, comparisons, insertions and extractions. */
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    size += map == MAP_0F3A || (map == MAP_0F && memchr(with_immediate, opcode, sizeof with_immediate));
    return size <= left ? size : 0;
}

static uint64_t branch_target(csh decoder, const cs_insn *instruction)
{
    const cs_x86 *detail = &instruction->detail->x86;
    bool is_branch =
        cs_insn_group(decoder, instruction, CS_GRP_JUMP) || cs_insn_group(decoder, instruction, CS_GRP_CALL);
    bool is_direct = detail->op_count && detail->operands[0].type == X86_OP_IMM;
    return is_branch && is_direct ? (uint64_t)detail->operands[0].imm : 0;
}

const struct instruction_set x86_64_instructions = {.capstone_arch = CS_ARCH_X86,
                                                    .capstone_mode = CS_MODE_64,
                                                    .known_size = vector_instruction_size,
                                                    .branch_target = branch_target};
