/* What the disassembler needs of a processor. Unlike other arch folders, all of those here are in every
 * build. */
#pragma once

#include "symbolize/native/disassembly.h"

#include <capstone.h>

struct instruction_set {
    cs_arch capstone_arch;
    cs_mode capstone_mode;
    /* The size of the instruction at `code` if that is known without Capstone, at most `left`; else 0. */
    size_t (*known_size)(const uint8_t *code, size_t left);
    /* The target of an instruction that Capstone has decoded, if it is a direct jump or call; else 0. */
    uint64_t (*branch_target)(csh decoder, const cs_insn *instruction);
    /* May be NULL. The text of a whole instruction that some version of Capstone lacks; else NULL. */
    const char *(*known_text)(const uint8_t *code, size_t size);
};

extern const struct instruction_set x86_64_instructions, arm64_instructions;
