/* The interpreter's instructions, reduced to what the analysis looks at. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "contract/arch/registers.h"
#include "symbolize/interpreter/decoding.h"

/* LuaJIT's names for the registers. */
enum {
    REGISTER_BYTECODE = REGISTER_RBX,
    REGISTER_DISPATCH = REGISTER_R14,
    REGISTER_RA = REGISTER_RCX,
    REGISTER_RB = REGISTER_RBP,
    REGISTER_RC = REGISTER_RAX,
    NO_REGISTER = REGISTER_COUNT,
};

/* In order: those that write their first operand come before OPERATION_TEST,
 * and the branches stand together. */
enum operation {
    OPERATION_OTHER,
    OPERATION_MOVE,
    OPERATION_LOAD_ADDRESS,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_NEGATE,
    OPERATION_TEST,
    OPERATION_PUSH,
    OPERATION_POP,
    OPERATION_CALL,
    OPERATION_RETURN,
    OPERATION_JUMP,
    OPERATION_JUMP_IF_ZERO,
    OPERATION_JUMP_IF_NOT_ZERO,
    OPERATION_JUMP_IF_OTHER,
    OPERATION_NOTHING,
    OPERATION_TRAP,
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_CONSTANT,
    OPERAND_MEMORY
};

struct operand {
    uint8_t kind;
    uint8_t size;
    uint8_t base; /* the register, or the address's base register */
    uint8_t index;
    int64_t value; /* the constant, the displacement, or a branch target's offset in the code */
};

struct machine_instruction {
    uint32_t offset;
    uint32_t written; /* a bit for each register */
    uint8_t size;
    uint8_t operation;
    bool stores; /* to its first operand */
    struct operand to, from;
};

struct interpreter_code {
    struct machine_instruction *instructions; /* followed by a few traps, so that looking ahead is safe */
    size_t count;
    uint32_t size;
    int32_t *index_at; /* by offset; -1 inside an instruction */
};

static inline bool is_register(struct operand operand, unsigned number)
{
    return operand.kind == OPERAND_REGISTER && operand.base == number;
}

static inline bool is_constant(struct operand operand, int64_t value)
{
    return operand.kind == OPERAND_CONSTANT && operand.value == value;
}

static inline bool is_memory(struct operand operand, unsigned base, int64_t displacement)
{
    return operand.kind == OPERAND_MEMORY && operand.base == base && operand.index == NO_REGISTER &&
           operand.value == displacement;
}

static inline bool is_branch(const struct machine_instruction *instruction)
{
    return instruction->operation >= OPERATION_CALL && instruction->operation <= OPERATION_JUMP_IF_OTHER;
}

static inline bool does_to(const struct machine_instruction *instruction, enum operation operation,
                           unsigned number)
{
    return instruction->operation == operation && is_register(instruction->to, number);
}
