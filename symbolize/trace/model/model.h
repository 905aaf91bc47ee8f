/* The inside of a trace, shared by the steps of its analysis:
 *
 *   machine instruction --machine/--> IR instruction --replay/--> point in the bytecode
 *
 * A step that finds several answers equally good keeps only what they have in common, and one that finds none
 * leaves it to the snapshots on either side.
 *
 * Most traces of a large program are sampled once. So both steps can work on the surroundings of one snapshot
 * alone, which costs a small part of the whole. */
#pragma once

#include <uthash.h>

#include "base/allocate.h"
#include "symbolize/trace/model/ir.h"
#include "symbolize/trace/model/record.h"

enum {
    NO_INVOCATION = 0,
    NO_FUNCTION = 0xffff,
    C_FUNCTION_ID = 1, /* the builtin id of all other C functions */
    UNKNOWN_COUNT = 0xffff,
    TRACE_MAX_DEPTH = 256,
    INVOCATION_BUCKETS = 256
};

struct function {
    struct prototype *prototype; /* NULL for a builtin, and for a function that could not be sent */
    vm_address bytecode;
    uint32_t bytecode_count;
    uint16_t builtin_id;    /* 0 for a Lua function */
    uint16_t constant;      /* the IR that holds its closure, or 0 */
    uint16_t first_upvalue; /* among the trace's, if it has any */
    /* What the trace shows of where it may be called with no guard. */
    struct {
        bool is_unaccounted;           /* nothing shows where its constant came from */
        bool is_called, is_metamethod; /* in some snapshot */
        uint16_t first_ref;            /* its constant was made after the IR before this */
    } clues;
};

/* One call of a function within the trace. The calls form a tree. */
struct invocation {
    uint32_t caller;
    uint32_t call_position; /* the caller's bytecode */
    uint16_t function;
    uint16_t base;         /* its first stack slot, as snapshots number them */
    uint16_t vararg_count; /* or UNKNOWN_COUNT */
    uint16_t depth;
    uint32_t next; /* in its bucket */
};

/* A whole stack of inlined frames. All zero means unknown. */
struct point {
    uint32_t invocation;
    uint32_t position;
    bool may_be_deeper;
    bool is_set; /* with NO_INVOCATION: even the outermost function is uncertain */
};

/* The IR instructions that something may come from. `first` is 0 if that is not known. */
struct ir_span {
    uint32_t first, last;
};

/* A stretch of the machine code. Its head counts as IR_BASE_REF's, its tail as that of one past the last. */
struct code_piece {
    struct trace_instruction *instructions;
    struct ir_span *origins; /* of each instruction */
    size_t count;
};

struct snapshot {
    struct trace_snapshot raw;
    const uint32_t *entries;
    struct point resume;    /* where the interpreter would resume */
    bool is_replayed;       /* the IR from here to the next snapshot has its points */
    bool guesses_widely;    /* there the replay tries every function, whatever its clues */
    struct code_piece code; /* its machine code and a little more, once that has been asked for */
};

struct cached_place {
    uint64_t key;
    UT_hash_handle hh;
    uint32_t count;
    struct trace_frame frames[];
};

struct trace {
    const struct vm_description *vm;
    struct record_trace *record; /* the copy that these four point into */
    const struct trace_upvalue *upvalues;
    const struct trace_string *strings;
    const uint32_t *map;
    const uint8_t *code;
    struct ir ir;
    struct function *functions;
    uint32_t function_count;
    struct snapshot *snapshots;

    /* The members below are computed on demand. */
    bool has_resolved_snapshots, has_clues, has_whole_code, is_analysed_whole;
    ARRAY(struct invocation) invocations;
    uint16_t invocation_buckets[INVOCATION_BUCKETS];
    struct point *ir_points;      /* from IR_BASE_REF on, up to the loop */
    struct ir_span *loop_origins; /* from the LOOP on: what each instruction is a copy of */
    struct code_piece whole_code;
    uint32_t replayed_steps, decoded_instructions; /* the work so far */
    struct cached_place *places;
};

/* The number of stack slots for a frame's function and link. */
static inline uint16_t frame_overhead(const struct trace *trace)
{
    return trace->vm->layout.gc64 ? 2 : 1;
}

static inline bool has_ir(const struct trace *trace)
{
    return trace->record->snapshot_count && trace->record->instruction_count;
}

/* Whether the snapshots say where their machine code starts. Those of older builds do not. */
static inline bool has_code_offsets(const struct trace *trace)
{
    return trace->record->snapshot_count && trace->vm->layout.snapshot.code_offset != LAYOUT_ABSENT;
}

/* Each returns NO_FUNCTION if there is none. */
uint16_t function_at_pc(const struct trace *trace, vm_address pc);
static inline uint16_t function_of_constant(const struct trace *trace, uint32_t ref)
{
    uint16_t number = ir_at(&trace->ir, ref)->function;
    return number ? (uint16_t)(number - 1) : NO_FUNCTION;
}

struct trace_frame frame_of(const struct function *function, uint32_t position);

/* Returns its number, the same for equal ones, or NO_INVOCATION if it lies too deep. Sets the depth. */
uint32_t invocation_intern(struct trace *trace, struct invocation invocation);

/* Whether they are the same bytecode under the same calls. */
bool points_equal(const struct trace *trace, struct point a, struct point b);

/* What both points have in common. Two bytecodes on one line count as the first. */
struct point points_merge(const struct trace *trace, struct point a, struct point b);

bool point_is_in_c_function(const struct trace *trace, struct point point);

/* The point where the trace starts. */
struct point start_point(struct trace *trace);

/* Sets each snapshot's `resume`, the first time. */
void snapshots_resolve(struct trace *trace);

/* The snapshot that a guard at `ref` exits to. The trace has at least one. */
uint32_t snapshot_before(const struct trace *trace, uint32_t ref);

/* The last snapshot whose code starts at or before `offset`. The trace has code offsets. */
uint32_t snapshot_at_offset(const struct trace *trace, uint32_t offset);

/* All that the snapshots alone say of the code that follows one of them. */
struct point snapshot_span(const struct trace *trace, uint32_t index);
