/* A compiled trace, copied from the VM with as little decoding as possible. */
#pragma once

#include <stdint.h>

enum {
    TRACE_MAX_FUNCTIONS = 192,
    TRACE_MAX_UPVALUES = 1024,
    TRACE_NO_EXIT = 0xffff
};

/* A trace that is too large for the ring loses its parts in this order. */
enum trace_form {
    TRACE_FORM_WHOLE,
    TRACE_FORM_SNAPSHOTS, /* no machine code, upvalues or strings, and of the IR only the constants */
    TRACE_FORM_START      /* nothing but the function where it starts */
};

/* Followed by its arrays, in the order of their counts. */
struct record_trace {
    uint64_t global; /* the address of the global_State */
    uint64_t code_address;
    uint64_t start_pc;
    uint32_t start_instruction; /* the bytecode that was at start_pc before the trace patched it */
    uint32_t code_size;
    uint32_t loop_offset; /* 0 if it has no loop */
    uint16_t slot;
    uint16_t number;
    uint16_t root;   /* 0 unless it is a side trace */
    uint16_t parent; /* the trace that it leaves from or is stitched to, or 0 */
    uint16_t exit;   /* the parent's exit, or TRACE_NO_EXIT */
    uint16_t link;
    uint8_t link_type; /* LuaJIT's TraceLink */
    uint8_t form;
    uint8_t vm_build; /* as in a sample */
    uint8_t reserved;
    /* For a side or stitched trace, the first trace of its family. That trace's definition is sent first. */
    uint16_t family, family_slot; /* the first is 0 if there is none */

    uint32_t function_count;    /* struct trace_function; the first is where the trace starts */
    uint32_t upvalue_count;     /* struct trace_upvalue */
    uint32_t string_count;      /* struct trace_string */
    uint32_t constant_count;    /* struct ir_instruction, up to IR_BASE_REF */
    uint32_t instruction_count; /* struct ir_instruction, from IR_BASE_REF on */
    uint32_t snapshot_count;    /* struct trace_snapshot */
    uint32_t map_count;         /* uint32_t: LuaJIT's snapshot map */
    uint32_t code_count;        /* bytes */
};

/* A function that the trace refers to, by an IR constant or by a PC in a snapshot. */
struct trace_function {
    uint64_t bytecode;       /* the address of its header instruction */
    uint32_t bytecode_count; /* 0 for a builtin or a C function */
    uint16_t slot;           /* the prototype's (NO_SLOT if it could not be sent), or the builtin's id */
    uint16_t constant;       /* the IR constant that holds the closure, or 0 */
};

/* What an upvalue of a constant closure held when the trace was sent. */
struct trace_upvalue {
    uint64_t address; /* the same in all closures that share it */
    uint64_t value;   /* a TValue */
    uint32_t function;
    uint32_t index;
};

/* A string constant of the IR. */
struct trace_string {
    uint16_t constant;
    uint8_t size;
    char text[29]; /* its start */
};

struct trace_snapshot {
    uint32_t map_offset;
    uint32_t code_offset; /* in bytes; 0 in builds that do not keep it */
    uint16_t ref;
    uint8_t slot_count;
    uint8_t entry_count;
};

/* LuaJIT's IRIns. A 64-bit constant's value occupies the next instruction. */
struct ir_instruction {
    uint16_t left, right;
    uint8_t type, opcode, reg, spill;
};

static inline uint64_t trace_record_size(const struct record_trace *record)
{
    return sizeof *record + record->function_count * sizeof(struct trace_function) +
           record->upvalue_count * sizeof(struct trace_upvalue) +
           record->string_count * sizeof(struct trace_string) +
           ((uint64_t)record->constant_count + record->instruction_count) * sizeof(struct ir_instruction) +
           record->snapshot_count * sizeof(struct trace_snapshot) + record->map_count * sizeof(uint32_t) +
           record->code_count;
}

enum {
    IR_BASE_REF = 0x8000, /* constants lie below it, instructions from it on */
    IR_NIL_REF = IR_BASE_REF - 1,
    IR_TYPE_MASK = 0x1f,
    IR_TYPE_PHI = 0x40,
    IR_TYPE_GUARD = 0x80
};

enum ir_type {
    IR_TYPE_NIL,
    IR_TYPE_FALSE,
    IR_TYPE_TRUE,
    IR_TYPE_STRING = 4,
    IR_TYPE_PROTOTYPE = 7,
    IR_TYPE_FUNCTION,
    IR_TYPE_CDATA = 10,
    IR_TYPE_TABLE,
    IR_TYPE_USERDATA,
    IR_TYPE_FLOAT,
    IR_TYPE_NUMBER,
    IR_TYPE_INTEGER = 19,
    IR_TYPE_NONE = IR_TYPE_MASK
};

/* The opcodes of constants, counted from that of the nil at IR_NIL_REF. */
enum ir_constant_kind {
    IR_CONSTANT_PRIMITIVE,
    IR_CONSTANT_INTEGER,
    IR_CONSTANT_OBJECT,
    IR_CONSTANT_POINTER,
    IR_CONSTANT_FIXED_POINTER,
    IR_CONSTANT_NULL,
    IR_CONSTANT_NUMBER,
    IR_CONSTANT_INTEGER64,
    IR_CONSTANT_SLOT
};

static inline uint32_t ir_constant_width(uint32_t kind, int gc64)
{
    if (kind == IR_CONSTANT_NUMBER || kind == IR_CONSTANT_INTEGER64)
        return 2;
    return gc64 && kind >= IR_CONSTANT_OBJECT && kind <= IR_CONSTANT_FIXED_POINTER ? 2 : 1;
}

/* An entry of the snapshot map is a stack slot's number, these flags and an IR reference:
 * 8, 8 and 16 bits. */
enum {
    SNAPSHOT_FRAME = 0x10000,
    SNAPSHOT_CONTINUATION = 0x20000
};
