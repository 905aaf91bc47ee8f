#include "symbolize/native/disassembly.h"

#include <capstone.h>
#include <stdio.h>
#include <stdlib.h>

static void describe(struct machine_instruction *out, csh decoder, const cs_insn *instruction)
{
    const cs_x86 *detail = &instruction->detail->x86;
    const cs_x86_op *last = detail->op_count ? &detail->operands[detail->op_count - 1] : NULL;
    out->size = instruction->size;
    out->is_branch =
        cs_insn_group(decoder, instruction, CS_GRP_JUMP) || cs_insn_group(decoder, instruction, CS_GRP_CALL);
    snprintf(out->text, sizeof out->text, "%.20s%s%.72s", instruction->mnemonic,
             *instruction->op_str ? " " : "", instruction->op_str);
    if (last && last->type == X86_OP_IMM && (out->is_branch || instruction->id == X86_INS_MOVABS))
        out->target = (uint64_t)last->imm;
    else if (last && instruction->id == X86_INS_LEA && last->mem.base == X86_REG_RIP)
        out->target = instruction->address + instruction->size + (uint64_t)last->mem.disp;
}

void disassembly_init(struct disassembly *disassembly, const uint8_t *code, size_t size, uint64_t address)
{
    csh decoder = 0;
    cs_insn *instruction = NULL;
    *disassembly = (struct disassembly){0};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) == CS_ERR_OK &&
        cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        instruction = cs_malloc(decoder);
    for (size_t offset = 0; offset < size;) {
        struct machine_instruction *out = ARRAY_PUSH(disassembly->instructions);
        const uint8_t *next = code + offset;
        size_t left = size - offset;
        uint64_t next_address = address + offset;
        *out = (struct machine_instruction){.address = next_address, .size = 1};
        if (instruction && cs_disasm_iter(decoder, &next, &left, &next_address, instruction))
            describe(out, decoder, instruction);
        else
            snprintf(out->text, sizeof out->text, ".byte 0x%02x", code[offset]);
        offset += out->size;
    }
    if (instruction)
        cs_free(instruction, 1);
    cs_close(&decoder);
}

void disassembly_deinit(struct disassembly *disassembly)
{
    free(disassembly->instructions.items);
}
