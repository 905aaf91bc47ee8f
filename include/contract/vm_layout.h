/* Where one build of LuaJIT keeps what ljprof reads. Every read of a VM goes through this struct.
 * Members of the nested structs are byte offsets unless a comment says otherwise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An address in the profiled process: an integer, so that nobody dereferences it by accident. */
typedef uint64_t vm_address;

/* The value of a member that this build lacks, or that could not be verified. */
#define LAYOUT_ABSENT (-1)

enum {
    VM_MAX_HANDLERS = 224,
    VM_MAX_BUILTINS = 256,
    VM_MAX_STATES = 16
};

/* The opcodes that begin a function, counted from opcode.first_header. */
enum {
    VM_HEADER_FUNCF,
    VM_HEADER_IFUNCF,
    VM_HEADER_JFUNCF,
    VM_HEADER_FUNCV,
    VM_HEADER_IFUNCV,
    VM_HEADER_JFUNCV,
    VM_HEADER_FUNCC,
    VM_HEADER_FUNCCW,
    VM_HEADER_OPCODES
};

/* The features that the layout supports. A part that cannot be verified clears only its own bit. */
enum vm_feature {
    VM_FEATURE_LUA_STACKS = 1 << 0,
    VM_FEATURE_TRACES = 1 << 1,
    VM_FEATURE_SNAPSHOTS = 1 << 2,
    VM_FEATURE_GC_PHASES = 1 << 3,
    VM_FEATURE_PENALTIES = 1 << 4,
    VM_FEATURE_PRECISE = 1 << 5,
    VM_FEATURE_BUILTIN_NAMES = 1 << 6,
    VM_FEATURE_HEAP_NAMES = 1 << 7,
};

enum {
    VM_FEATURE_COUNT = 8
};

/* A feature's name in messages, by the number of its bit. */
static inline const char *vm_feature_name(unsigned bit)
{
    static const char *const names[VM_FEATURE_COUNT] = {
        "Lua stacks",    "traces",    "inlined functions", "GC phases",
        "abort reasons", "--precise", "builtin names",     "names from the heap"};
    return names[bit];
}

/* The low bits of L->cframe. */
enum {
    C_FRAME_FLAGS = 3
};

struct vm_layout {
    uint64_t fingerprint;
    uint32_t features;
    int32_t gc64; /* 1: references take 8 bytes and a frame two stack slots. 0: 4 bytes and one. */
    int32_t has_jit;
    int32_t has_ffi;

    struct {
        int32_t type; /* gct */
    } object;
    struct {
        int32_t size; /* sizeof(lua_State): the main thread lies this far below its global_State */
        int32_t status, global, base, top, max_stack, stack, c_frame, environment;
    } thread;
    struct {
        int32_t main_thread, vm_state, current_thread, hook_mask, gc_state, registry;
        int32_t jit_base;  /* absent without the JIT */
        int32_t gc_root;   /* gc.root: the head of the list of all objects but strings */
        int32_t allocator; /* allocf; allocd follows it */
        int32_t dispatch;  /* the value of the DISPATCH register */
        int32_t jit;       /* the jit_State */
    } global;
    struct {
        int32_t builtin_id, upvalue_count, bytecode, c_function, upvalues, c_upvalues;
    } function;
    struct {
        int32_t size; /* sizeof(GCproto): the bytecode follows */
        int32_t parameter_count, frame_size, bytecode_count, constants, upvalue_refs, object_count,
            number_count;
        int32_t total_size, upvalue_count, flags, chunk_name, first_line, line_count;
        int32_t line_info, upvalue_info, variable_info;
    } prototype;
    struct {
        int32_t size; /* sizeof(GCstr): the text follows */
        int32_t hash, length;
        int32_t id; /* the word that picks a table's node: sid, or the hash in builds that have none */
    } string;
    struct {
        int32_t metatable, array, nodes, array_size, hash_mask;
        int32_t node_size, node_key, node_next; /* a node starts with its value */
    } table;
    struct {
        int32_t value; /* the reference to the value, open or closed */
    } upvalue;
    struct {
        int32_t size; /* from the stack pointer in the interpreter to the CFA: 80, 96 or 112 */
        int32_t thread, previous, pc;
        int32_t result_count; /* NRES: negative in a C frame that has no Lua frame */
    } c_frame;
    struct {
        /* Offsets from global.jit. `current` is the GCtrace that is being compiled. */
        int32_t traces, trace_capacity, flags, state, parent, exit, pc, current, penalties, profile_mode;
    } jit;
    struct {
        int32_t number, root, link, link_type, next_side, stack_adjustment;
        int32_t code, code_size, loop_offset, start_prototype, start_pc, start_instruction;
        int32_t ir, ir_end, ir_start, snapshots, snapshot_count, snapshot_map, snapshot_map_count;
    } trace;
    struct {
        int32_t size, map_offset, ref, code_offset, slot_count, entry_count;
        int32_t map_offset_size; /* 2 or 4 bytes, as is trace.snapshot_map_count */
        /* code_offset is absent in builds from before 2021-03. */
    } snapshot;
    struct {
        int32_t first_header; /* the number of FUNCF; IFUNCF to FUNCCW follow it, then the builtins */
    } opcode;

    /* An enum vm_state for each negative vmstate, indexed by ~vmstate. */
    uint8_t states[VM_MAX_STATES];

    /* The interpreter's code, lj_vm_asm_begin onward: its first unwind entry only. */
    uint32_t interpreter_size;
    /* Where in it each opcode's handler starts (lj_bc_ofs), the builtins written in assembly included. */
    uint32_t handler_count;
    uint16_t handlers[VM_MAX_HANDLERS];

    /* These can only be read from a VM, scratch or live. Until then they are 0. */
    uint8_t builtin_of_handler[VM_MAX_HANDLERS];
    int32_t builtin_code[VM_MAX_BUILTINS]; /* by id: its C function, from the interpreter's start */
};

/* The opcode whose handler is the last to start at or before `offset`. */
static inline uint32_t handler_before(const struct vm_layout *layout, uint64_t offset)
{
    uint32_t best = 0;
    for (uint32_t opcode = 1; opcode < layout->handler_count && opcode < VM_MAX_HANDLERS; opcode++)
        if (layout->handlers[opcode] <= offset && layout->handlers[opcode] >= layout->handlers[best])
            best = opcode;
    return best;
}
