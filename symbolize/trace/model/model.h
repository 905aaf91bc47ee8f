/* The inside of a trace, shared by the steps of its analysis:
 *
 *   machine instruction --machine/--> IR instruction --replay/--> point in the bytecode
 *
 * A step that finds several answers equally good keeps only what they have in common, and one that finds none
 * leaves it to the snapshots on either side. */
#pragma once

#include <uthash.h>

#include "base/allocate.h"
#include "symbolize/trace/model/ir.h"
#include "symbolize/trace/model/record.h"

enum {
    NO_ACTIVATION = 0,
    NO_FUNCTION = 0xffff,
    C_FUNCTION_ID = 1, /* the builtin id of all other C functions */
    UNKNOWN_COUNT = 0xffff,
    TRACE_MAX_DEPTH = 256
};

struct function {
    struct prototype *prototype; /* NULL for a builtin, and for a function that could not be sent */
    vm_address bytecode;
    uint32_t bytecode_count;
    uint16_t builtin_id; /* 0 for a Lua function */
    uint16_t constant;   /* the IR that holds its closure, or 0 */
};

/* One call of a function, within the trace. They form a tree. */
struct activation {
    uint32_t caller;
    uint32_t call_position; /* the caller's bytecode */
    uint16_t function;
    uint16_t base;         /* its slot 0, as snapshots number the slots */
    uint16_t vararg_count; /* or UNKNOWN_COUNT */
    uint16_t depth;
};

/* A whole stack of inlined frames. Zeroed, it says nothing. */
struct point {
    uint32_t activation;
    uint32_t position;
    bool may_be_deeper;
    bool is_set; /* with NO_ACTIVATION: even the outermost function is in doubt */
};

struct snapshot {
    struct trace_snapshot raw;
    const uint32_t *entries;
    struct point resume; /* where the interpreter would go on */
};

struct analysed_instruction {
    struct point point;
    bool is_ffi_call;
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

    bool is_analysed;
    ARRAY(struct activation) activations;
    struct point *ir_points; /* from IR_BASE_REF on, and one more for the code after the last */
    struct trace_instruction *instructions;
    struct analysed_instruction *analysed;
    size_t instruction_count;
    struct cached_place *places;
};

/* The slots of a frame's function and link. */
static inline uint16_t frame_overhead(const struct trace *trace)
{
    return trace->vm->layout.gc64 ? 2 : 1;
}

/* Each returns NO_FUNCTION if there is none. */
uint16_t function_at_pc(const struct trace *trace, vm_address pc);
uint16_t function_of_constant(const struct trace *trace, uint32_t ref);

struct trace_frame frame_of(const struct function *function, uint32_t position);

/* Returns its number, the same for equal ones, or NO_ACTIVATION if it lies too deep. Sets the depth. */
uint32_t activation_intern(struct trace *trace, struct activation activation);

/* Whether they are the same bytecode under the same calls. */
bool points_equal(const struct trace *trace, struct point a, struct point b);

/* All that is true of both. Two bytecodes on one line count as the first. */
struct point points_merge(const struct trace *trace, struct point a, struct point b);

bool point_is_in_c_function(const struct trace *trace, struct point point);

/* The point where the trace starts. */
struct point start_point(struct trace *trace);

/* Sets each snapshot's `resume`. */
void snapshots_resolve(struct trace *trace);

/* The snapshot that a guard at `ref` exits to. The trace has at least one. */
uint32_t snapshot_before(const struct trace *trace, uint32_t ref);

/* All that the snapshots alone say of the code that follows one of them. */
struct point snapshot_span(const struct trace *trace, uint32_t index);
