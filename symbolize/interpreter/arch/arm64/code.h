/* The interpreter's instructions, reduced to what the analysis looks at. */
#pragma once

#include <stddef.h>

#include "inspect/arch/arm64/instruction.h"
#include "symbolize/interpreter/decoding.h"

/* LuaJIT's uses of the registers. */
enum {
    REGISTER_CALLEE = REGISTER_X2,
    REGISTER_BYTECODE = REGISTER_X21,
    REGISTER_GLOBAL = REGISTER_X22,
    REGISTER_THREAD = REGISTER_X23
};

/* The branches stand together. */
enum operation {
    OPERATION_OTHER,
    OPERATION_CALL,
    OPERATION_RETURN,
    OPERATION_JUMP,
    OPERATION_JUMP_IF,
    OPERATION_NOTHING,
    OPERATION_TRAP,
};

struct machine_instruction {
    uint32_t offset, word;
    uint64_t written; /* a bit for each register */
    uint8_t size, operation;
    struct access access;
    /* Every path from here stores PC as the link of the frame at BASE, and changes neither before. */
    bool is_calling;
    /* Every path from here starts the function that REGISTER_CALLEE holds. */
    bool has_callee;
};

struct interpreter_code {
    struct machine_instruction *instructions; /* followed by a few traps, so that looking ahead is safe */
    size_t count;
    uint32_t size;
};

static inline bool is_branch(const struct machine_instruction *instruction)
{
    return instruction->operation >= OPERATION_CALL && instruction->operation <= OPERATION_JUMP_IF;
}

static inline bool writes(const struct machine_instruction *instruction, unsigned number)
{
    return instruction->written >> number & 1;
}

static inline bool loads(const struct machine_instruction *instruction, unsigned number, unsigned base)
{
    const struct access *access = &instruction->access;
    return access_moves(access, number) && access->is_load && access->base == base && !access->is_indexed;
}
