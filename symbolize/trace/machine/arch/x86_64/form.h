/* What an instruction is, apart from its displacement and its immediate. LuaJIT emits few such forms, so
 * Capstone, which takes a microsecond, is asked once for each. For one thread at a time. */
#pragma once

#include "symbolize/trace/machine/machine.h"

enum form_branch {
    FORM_NO_BRANCH,
    FORM_CALL,
    FORM_JUMP,
    FORM_JUMP_IF_PARITY,
    FORM_JUMP_IF_OTHER
};

struct form {
    uint32_t half_store_registers; /* for a MACHINE_STORE of 4 bytes, its base, index and scale; else 0 */
    uint16_t kind;                 /* enum machine_kind; a jump's is MACHINE_PLAIN */
    uint8_t size;
    uint8_t written; /* as in struct machine_instruction */
    uint8_t branch;  /* enum form_branch */
    /* Of a direct branch, or of a store of 4 bytes. The size is 0 for none. */
    uint8_t displacement_offset, displacement_size;
};

/* Returns false if the `size` bytes do not start with an instruction. */
bool form_of(const uint8_t *code, size_t size, struct form *form);

static inline int64_t form_displacement(const struct form *form, const uint8_t *code)
{
    int32_t wide = 0;
    if (form->displacement_size == 1)
        return (int8_t)code[form->displacement_offset];
    if (form->displacement_size == sizeof wide)
        memcpy(&wide, code + form->displacement_offset, sizeof wide);
    return wide;
}
