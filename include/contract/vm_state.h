/* What a thread was doing when it was sampled. The numbers are part of the capture format. */
#pragma once

enum vm_state {
    VM_STATE_TRACE,
    VM_STATE_INTERPRETER,
    VM_STATE_BUILTIN,
    VM_STATE_C,
    VM_STATE_GC,
    VM_STATE_EXIT,
    VM_STATE_RECORD,
    VM_STATE_OPTIMIZE,
    VM_STATE_ASSEMBLE,
    VM_STATE_HOST,
    VM_STATE_COUNT
};

static inline const char *vm_state_name(enum vm_state state)
{
    static const char *const names[VM_STATE_COUNT] = {"trace", "interpreter", "builtin",  "c",        "gc",
                                                      "exit",  "record",      "optimize", "assemble", "host"};
    return names[state];
}

/* LuaJIT's gc.state plus one. */
enum gc_phase {
    GC_PHASE_UNKNOWN,
    GC_PHASE_PAUSE,
    GC_PHASE_PROPAGATE,
    GC_PHASE_ATOMIC,
    GC_PHASE_SWEEP_STRINGS,
    GC_PHASE_SWEEP,
    GC_PHASE_FINALIZE,
    GC_PHASE_COUNT
};

enum stack_mode {
    STACKS_MIXED,
    STACKS_LUA,
    STACKS_LEAF,
    STACKS_NONE
};
