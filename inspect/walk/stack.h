/* One walked stack, before its addresses become slots. */
#pragma once

#include "contract/frame.h"
#include "contract/vm_state.h"
#include "inspect/memory/target.h"

/* The address is the instruction's for FRAME_NATIVE, the entry's for FRAME_C_FUNCTION, the closure's for
 * FRAME_LUA and FRAME_BUILTIN, and the GCtrace's for FRAME_TRACE and FRAME_TRACE_EXIT. For FRAME_LOAD it
 * is the chunk name's, as a C string. A FRAME_C_FUNCTION's position is the low half of its closure's address
 * if that has upvalues, and else 0. */
struct frame {
    vm_address address;
    uint32_t position;
    uint8_t kind;
    uint8_t flags; /* enum frame_flag */
};

enum {
    STACK_MAX_THREADS = 8
};

struct stack {
    /* The innermost VM at work, or NULL and 0 in the state "host". */
    const struct vm_build *build;
    vm_address global;
    vm_address thread; /* the lua_State that is running */
    /* That thread and then its resumers, as many as fit and as the stack mode walks. */
    vm_address threads[STACK_MAX_THREADS];
    uint32_t thread_count;
    enum vm_state state;
    enum gc_phase gc_phase;
    /* The innermost instruction is in the interpreter or a trace, so none of the VM's C code
     * is in progress. */
    bool in_vm_code;
    bool in_trace; /* the innermost Lua code is a trace, which may have called out */
    uint32_t count;
    uint32_t dropped;                      /* frames left out at MARKER_TRUNCATED */
    struct frame frames[STACK_MAX_FRAMES]; /* innermost first */
    /* For each frame of Lua, a builtin or a trace, its entry in target.builds. */
    uint8_t frame_builds[STACK_MAX_FRAMES];
};
