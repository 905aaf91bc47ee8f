/* Takes A64 instructions apart. Async-signal-safe.
 *
 * Their encoding is regular, the agent cannot link Capstone, and Capstone 4 does not tell reliably which
 * operands an instruction writes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "contract/arch/registers.h"

enum {
    INSTRUCTION_SIZE = 4,
    /* Where an encoding's 31 is not the stack pointer. */
    ZERO_REGISTER = REGISTER_COUNT
};

static inline uint32_t bit_field(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

static inline int32_t signed_bit_field(uint32_t word, unsigned first, unsigned count)
{
    uint32_t sign = 1U << (count - 1);
    return (int32_t)(bit_field(word, first, count) ^ sign) - (int32_t)sign;
}

/* NOP, BTI, and the instructions that sign or check a return address. */
static inline bool is_hint(uint32_t word)
{
    return (word & 0xfffff01f) == 0xd503201f;
}

/* BRK, and the zeros that pad code. */
static inline bool is_trap(uint32_t word)
{
    return (word & 0xffe0001f) == 0xd4200000 || !word;
}

/* ADRP into x16, with which a stub of the PLT starts. */
static inline bool is_page_of_x16(uint32_t word)
{
    return (word & 0x9f00001f) == 0x90000010;
}

enum branch_kind {
    BRANCH_NONE,
    BRANCH_JUMP,
    BRANCH_CALL,
    BRANCH_IF,
    BRANCH_RETURN
};

struct branch {
    enum branch_kind kind;
    bool is_indirect;
    uint8_t target_register; /* of an indirect one */
    int32_t distance;        /* of a direct one, in bytes */
};

struct branch branch_of(uint32_t word);

/* A load or a store of one or two registers. */
struct access {
    uint8_t count; /* 0 for any other instruction */
    uint8_t size;  /* of each register's part, in bytes */
    uint8_t registers[2];
    uint8_t base;
    bool is_load, is_vector, is_indexed;
    int32_t offset;   /* from the base register's old value */
    int32_t movement; /* what is added to the base register */
};

struct access access_of(uint32_t word);

/* ADD or SUB of a constant, or a MOV between registers: to = from + addend. */
struct sum {
    bool is_sum;
    uint8_t to, from;
    int32_t addend;
};

struct sum sum_of(uint32_t word);

/* A bit for each general register that the instruction writes. SVE's instructions are not known. */
uint64_t registers_written_by(uint32_t word);

static inline bool access_moves(const struct access *access, unsigned number)
{
    return access->count && !access->is_vector &&
           (access->registers[0] == number || (access->count == 2 && access->registers[1] == number));
}
