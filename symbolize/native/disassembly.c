#include "symbolize/native/disassembly.h"

#include "symbolize/native/arch/instruction_set.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

struct decoder {
    const struct instruction_set *set; /* NULL for a processor that only a later ljprof knows */
    csh capstone;
    cs_insn *scratch; /* NULL if Capstone could not start */
};

static const struct instruction_set *instruction_set_of(uint32_t machine)
{
    return machine == EM_X86_64 ? &x86_64_instructions : machine == EM_AARCH64 ? &arm64_instructions : NULL;
}

static struct disassembled_instruction decode(const struct decoder *decoder, const uint8_t *code, size_t left,
                                              uint64_t address)
{
    const struct instruction_set *set = decoder->set;
    cs_insn *found = decoder->scratch;
    size_t size = set ? set->known_size(code, left) : 0;
    struct disassembled_instruction instruction = {
        .address = address, .size = size ? (uint32_t)size : 1, .text = "(not decoded)"};
    const char *text = set && set->known_text ? set->known_text(code, size) : NULL;
    if (text) {
        snprintf(instruction.text, sizeof instruction.text, "%s", text);
    } else if (set && found && cs_disasm_iter(decoder->capstone, &code, &left, &address, found) &&
               (!size || found->size == size)) {
        instruction.size = found->size;
        instruction.target = set->branch_target(decoder->capstone, found);
        snprintf(instruction.text, sizeof instruction.text, "%.20s%s%.72s", found->mnemonic,
                 *found->op_str ? " " : "", found->op_str);
    }
    return instruction;
}

void disassembly_init(struct disassembly *disassembly, uint32_t machine, const uint8_t *code, size_t size,
                      uint64_t address)
{
    struct decoder decoder = {.set = instruction_set_of(machine)};
    *disassembly = (struct disassembly){0};
    if (decoder.set &&
        cs_open(decoder.set->capstone_arch, decoder.set->capstone_mode, &decoder.capstone) == CS_ERR_OK &&
        cs_option(decoder.capstone, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        decoder.scratch = cs_malloc(decoder.capstone);
    for (size_t offset = 0; offset < size;) {
        struct disassembled_instruction instruction =
            decode(&decoder, code + offset, size - offset, address + offset);
        *ARRAY_PUSH(disassembly->instructions) = instruction;
        offset += instruction.size;
    }
    if (decoder.scratch)
        cs_free(decoder.scratch, 1);
    cs_close(&decoder.capstone);
}

void disassembly_deinit(struct disassembly *disassembly)
{
    free(disassembly->instructions.items);
}
