/* Why LuaJIT gave up compiling. */
#pragma once

#include <stdint.h>

/* The chunk name of the Lua functions through which the agent receives LuaJIT's events. */
#define EVENT_HANDLER_CHUNK "=ljprof"

enum {
    PENALTY_SLOTS = 64
};

/* An entry of the JIT's penalty cache: where an aborted root trace started, and its TraceError. */
struct penalty {
    uint64_t pc;
    uint32_t error;
    uint32_t reserved;
};

/* RECORD_PENALTIES: what has changed in the cache. */
struct record_penalties {
    uint64_t global;
    uint8_t vm_build;
    uint8_t jit_is_off;
    uint8_t reserved[6];
    struct penalty entries[]; /* to the record's end */
};

/* What goes in the place of %s or %d in an error's text. */
enum abort_detail_kind {
    ABORT_DETAIL_NONE,
    ABORT_DETAIL_NUMBER,
    ABORT_DETAIL_BUILTIN
};

/* RECORD_ABORT: one of LuaJIT's own events. */
struct record_abort {
    uint64_t time;
    uint64_t global;
    uint32_t start_position, stop_position;
    uint16_t start_slot, stop_slot; /* the second may be NO_SLOT */
    uint32_t error;                 /* a TraceError; any other number stands for a Lua error */
    uint32_t detail;
    uint16_t parent; /* the trace that it leaves or continues, or 0 */
    uint16_t exit;   /* TRACE_NO_EXIT after a stitch */
    uint8_t vm_build;
    uint8_t detail_kind;
    uint8_t reserved[6];
};
