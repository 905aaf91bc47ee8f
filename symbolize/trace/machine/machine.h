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
};

/* The offsets between which the last instruction for each IR instruction after a snapshot lies. */
struct code_window {
    uint32_t start, end;
};

/* Sets the piece's instructions, but for their exits, and returns as many of these. The caller frees them.
 * The count is 0 unless whole instructions fill `extent`. */
struct machine_instruction *machine_decode(const struct trace *trace, struct code_window extent,
                                           struct code_piece *piece);

/* Whether the snapshot's code offset is sure to be that of an instruction. */
bool machine_starts_at_snapshot(const struct trace *trace, uint32_t snapshot);

/* Sets the origins of a piece that holds the code for `refs`, unless that does not fit the IR. */
void machine_align(const struct trace *trace, const struct code_window *windows, struct ir_span refs,
                   const struct machine_instruction *machine, struct code_piece *piece);
