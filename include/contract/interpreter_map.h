/* What the registers mean at each instruction of LuaJIT's interpreter. The recorder works it out from the
 * machine code, and the agent only looks it up. */
#pragma once

#include "contract/arch/registers.h"
#include "contract/vm_description.h"

enum rule_kind {
    RULE_UNKNOWN,
    /* The activation runs the Lua frame at `base` and those below it, down to the one that C called. */
    RULE_FRAMES,
    /* The activation has no Lua frame yet, or has none left. `base` is then that of the caller's frame. */
    RULE_EMPTY,
    /* A subroutine such as floor, which the interpreter and traces call. It keeps BASE and PC as they are. */
    RULE_SUBROUTINE,
    /* The handler that traces jump to when a guard fails. */
    RULE_EXIT,
};

/* Where a value is: an enum register_number, or one of these. */
enum rule_source {
    SOURCE_NONE = REGISTER_COUNT,
    SOURCE_THREAD,   /* L->base */
    SOURCE_SAVED_PC, /* the saved PC in the C frame */
    SOURCE_FRAME,    /* the Lua frame's own stack slot */
};

enum rule_pc {
    PC_AT_HEADER, /* the function has not begun; there is no source */
    PC_UNKNOWN,
    PC_AFTER,     /* it points past the current bytecode: the usual case */
    PC_AT,        /* it points at the next one: after a branch, until the fetch */
    PC_CALL_LINK, /* it is the link that a callee is about to get: a PC, or a distance and a frame type */
};

/* How to get the frame's link from the value at its source. Returns take the link apart in a register. */
enum rule_link {
    LINK_PLAIN,
    LINK_FLIPPED,             /* its lowest bit is inverted */
    LINK_TO_C,                /* the distance, perhaps without its type */
    LINK_TO_PCALL,            /* likewise */
    LINK_TO_CONTINUATION,     /* likewise */
    LINK_TO_C_LESS_BASE,      /* the distance minus BASE */
    LINK_CONTINUATION_PARENT, /* BASE minus the distance */
};

enum rule_flag {
    /* The function's stack slot may already hold a result, or a Lua function's position is lost. */
    RULE_BUILTIN_ONLY = 1 << 0,
    /* The frame's own link may have been overwritten by a helper; `link` is the fallback. */
    RULE_TRY_FRAME_LINK = 1 << 1,
    /* A helper is pushing or popping the frame of an FFI callback. */
    RULE_CALLBACK = 1 << 2,
    /* The code belongs to a single builtin: the one whose handler is the last to start before it. */
    RULE_IN_OWN_HANDLER = 1 << 3,
    /* The callee is the frame's C function. */
    RULE_CALLS_FUNCTION = 1 << 4,
    /* The source of BASE points at the frame's function, below BASE. */
    RULE_BASE_AT_FUNCTION = 1 << 5,
    /* While the C frame is built or dropped, it lacks the caller's registers, or also the return address.
     * They are then where the caller left them. */
    RULE_REGISTERS_UNSAVED = 1 << 6,
    RULE_RETURN_UNSAVED = 1 << 7,
    /* With PC_CALL_LINK: L->base is garbage if the link is a continuation's. REGISTER_BASE has the callee's.
     */
    RULE_CALLEE_HAS_BASE = 1 << 8,
};

/* For RULE_EXIT: where the number of the exit is. */
enum rule_exit {
    EXIT_ON_STACK,
    EXIT_IN_REGISTER,
    EXIT_IN_JIT_STATE
};

/* The interpreter lowers the stack pointer by this much before it enters a trace. */
enum {
    TRACE_GAP = 16
};

#define STACK_OFFSET_UNKNOWN INT16_MIN

struct interpreter_rule {
    /* The offset from the stack pointer to the C frame. In a subroutine and in the exit handler, it leads to
     * where the stack pointer was at their first instruction. */
    int16_t stack_offset;
    uint16_t flags;
    uint8_t kind;
    uint8_t base;     /* a source */
    uint8_t function; /* a source */
    uint8_t pc, pc_form;
    uint8_t link, link_form;
    uint8_t exit;
    uint8_t callee; /* a source, for RULE_CALLS_FUNCTION */
    uint8_t unused; /* so that rules can be compared as bytes */
};

enum {
    INTERPRETER_MAX_RULES = 256,
    INTERPRETER_MAX_SAVED_REGISTERS = 12
};

/* One of the caller's registers in the C frame. */
struct saved_slot {
    uint8_t number, offset;
};

struct interpreter_map {
    /* An instruction's rule is at its first byte. The last byte of a call has the rule that applies while the
     * callee runs. Rule 0 is RULE_UNKNOWN. */
    uint8_t rule_at[VM_MAX_INTERPRETER_SIZE];
    struct interpreter_rule rules[INTERPRETER_MAX_RULES];
    uint8_t saved_register_count;
    struct saved_slot saved_registers[INTERPRETER_MAX_SAVED_REGISTERS];
};
