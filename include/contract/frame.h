/* The kinds of frame in a sampled stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    STACK_MAX_FRAMES = 1280,
    STACK_KEPT_ROOT_FRAMES = 256
};

/* The position of a Lua frame whose current instruction is not known. */
#define POSITION_UNKNOWN UINT32_MAX

enum frame_kind {
    /* A machine instruction: the one that ran, or the last byte of a call. */
    FRAME_NATIVE,
    /* A Lua function. The position is the index of its current bytecode; 0 is the function's header. */
    FRAME_LUA,
    /* The position is the builtin's id. */
    FRAME_BUILTIN,
    /* The entry address of a C function that Lua called. Its native frame follows, unless it made a tail
     * call, has not started yet, or native frames were not requested. */
    FRAME_C_FUNCTION,
    /* Stands for the function that the trace runs in and all that is inlined there. The position is the
     * offset in the machine code of the instruction that ran, or of the last byte of a call. */
    FRAME_TRACE,
    /* The same, during a trace exit. The position is the exit's number, or POSITION_UNKNOWN. */
    FRAME_TRACE_EXIT,
    /* The position is an enum frame_marker. */
    FRAME_MARKER,
    /* The position is an enum unknown_reason. */
    FRAME_UNKNOWN,
    /* LuaJIT is reading and parsing a chunk. The position is a hash of the chunk's name. */
    FRAME_LOAD,
    /* Not a real frame. These follow a sample's root frame and distinguish the closures of one C
     * function. The `slot` field holds the index of a FRAME_C_FUNCTION, and the position the low 32
     * bits of its closure's address. */
    FRAME_CLOSURE,
    FRAME_KIND_COUNT
};

enum frame_flag {
    /* On a FRAME_LUA: its callee returns to it through a continuation. At a call bytecode, that happens only
     * if a trace was stitched there. */
    FRAME_AWAITS_CONTINUATION = 1 << 1
};

enum frame_marker {
    MARKER_GC,
    MARKER_JIT_COMPILER,
    MARKER_TRACE_EXIT,
    MARKER_KERNEL,
    MARKER_TRUNCATED,
    MARKER_COROUTINE, /* the root of a suspended coroutine */
    /* CPU time for which no stack could be taken, by cause. */
    MARKER_MISSED_BLOCKED,
    MARKER_MISSED_HANDLER,
    MARKER_MISSED_THREAD,
    MARKER_MISSED_BETWEEN_TICKS,
    MARKER_MISSED_OTHER,
    MARKER_COUNT
};

enum unknown_reason {
    UNKNOWN_NO_UNWIND_INFO,
    UNKNOWN_UNREADABLE_STACK,
    UNKNOWN_UNWINDER_BUSY,
    UNKNOWN_VM_NOT_ANALYSED,
    UNKNOWN_INTERPRETER_STATE,
    UNKNOWN_LUA_FRAME,
    UNKNOWN_TRACE,
    UNKNOWN_DEFINITION,
    UNKNOWN_ACCESS_DENIED,
    UNKNOWN_REASON_COUNT
};

static inline bool marker_is_missed_time(uint32_t marker)
{
    return marker >= MARKER_MISSED_BLOCKED && marker <= MARKER_MISSED_OTHER;
}

static inline const char *frame_marker_name(enum frame_marker marker)
{
    static const char *const names[MARKER_COUNT] = {"[gc]",
                                                    "[jit compiler]",
                                                    "[trace exit]",
                                                    "[kernel]",
                                                    "[truncated]",
                                                    "[coroutine]",
                                                    "[missed: signal blocked]",
                                                    "[missed: handler replaced]",
                                                    "[missed: thread not sampled]",
                                                    "[missed: between ticks]",
                                                    "[missed: cause unknown]"};
    return names[marker];
}

static inline const char *unknown_frame_name(enum unknown_reason reason)
{
    static const char *const names[UNKNOWN_REASON_COUNT] = {
        "[unknown: no unwind info]",  "[unknown: unreadable stack]",  "[unknown: unwinder busy]",
        "[unknown: VM not analysed]", "[unknown: interpreter state]", "[unknown: Lua frame]",
        "[unknown: trace]",           "[unknown: name not sent]",     "[unknown: access denied]"};
    return names[reason];
}
