/* A trace's machine code, reduced to what tells which IR instruction each part comes from. */
#pragma once

#include "symbolize/trace/model/model.h"

enum machine_kind {
    /* These turn up in the code for any IR instruction. */
    MACHINE_PLAIN = 1 << 0,
    MACHINE_SPILL = 1 << 1,
    MACHINE_INTEGER_ADD = 1 << 2,
    MACHINE_INTEGER_MULTIPLY = 1 << 3,
    MACHINE_BITS = 1 << 4,
    MACHINE_COMMON = (1 << 5) - 1,

    MACHINE_GUARD = 1 << 5,
    MACHINE_SECOND_GUARD = 1 << 6, /* the half of a comparison that looks for NaN */
    MACHINE_CALL = 1 << 7,
    MACHINE_STORE = 1 << 8,
    MACHINE_ADD = 1 << 9,
    MACHINE_SUBTRACT = 1 << 10,
    MACHINE_MULTIPLY = 1 << 11,
    MACHINE_DIVIDE = 1 << 12,
    MACHINE_MATH = 1 << 13,
    MACHINE_CONVERT = 1 << 14,
};

enum {
    NO_MACHINE_REGISTER = 0xff
};

struct machine_instruction {
    enum machine_kind kind;
    bool continues_previous; /* a jump passes over it, or it stores the other half of a value */
    uint8_t written;         /* the register, as LuaJIT numbers them */
    /* The IR instructions that it may come from. The trace's head counts as IR_BASE_REF's, its tail as that
     * of one past the last. */
    uint32_t first_ref, last_ref;
};

/* Sets trace->instructions but for their exits, and returns as many of these. The caller frees them. */
struct machine_instruction *machine_decode(struct trace *trace);

/* The offsets between which the last instruction for each IR instruction after a snapshot lies. */
struct code_window {
    uint32_t start, end;
};

/* Sets first_ref and last_ref. Returns false if the code does not fit the IR. */
bool machine_align(const struct trace *trace, const struct code_window *windows,
                   struct machine_instruction *machine);
