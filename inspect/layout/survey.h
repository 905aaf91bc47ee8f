/* The work in progress of describe_vm. Each layer adds to it, and later ones build on earlier ones:
 * the interpreter's operands, the module's constant tables, known offsets, a layout file, a scratch VM. */
#pragma once

#include "inspect/layout/search.h"
#include "inspect/luajit/value.h"

enum {
    VM_FEATURES_OF_JIT = VM_FEATURE_TRACES | VM_FEATURE_SNAPSHOTS | VM_FEATURE_PENALTIES | VM_FEATURE_PRECISE,
    VM_FEATURES_ALL = (1 << VM_FEATURE_COUNT) - 1,
};

/* Offsets of fields that ljprof never reads, but from which others are computed. LAYOUT_ABSENT
 * if not found. */
struct landmarks {
    int32_t hook_count, gc_total, gc_threshold; /* in global_State */
    int32_t jit_thread;                         /* in jit_State */
    int32_t constants_from_bytecode;            /* from a prototype's second instruction to its k */
    int32_t dispatch_table_size;                /* of the dynamic part, in bytes */
};

struct survey {
    const struct lua_module *module;
    struct vm_description *description;
    struct landmarks landmarks;
    const uint8_t *constants; /* some place among LuaJIT's constant tables */
    bool has_profiler;        /* jit.profile */
    bool is_openresty, is_tarantool;
    bool has_function_states; /* Tarantool's vmstate values, which tell Lua functions from builtins */
    /* For each feature, by its bit: what could not be verified. Static texts, or NULL. */
    const char *doubts[VM_FEATURE_COUNT];
};

/* Records that `features` are unavailable because `what` is unverified. An earlier reason is kept. */
static inline void survey_doubt(struct survey *survey, uint32_t features, const char *what)
{
    for (unsigned bit = 0; bit < VM_FEATURE_COUNT; bit++)
        if ((features >> bit & 1) && !survey->doubts[bit])
            survey->doubts[bit] = what;
}

static inline void survey_trust(struct survey *survey, uint32_t features)
{
    for (unsigned bit = 0; bit < VM_FEATURE_COUNT; bit++)
        if (features >> bit & 1)
            survey->doubts[bit] = NULL;
}

/* Finds the opcodes' names and their number.
 * Returns false for an instruction set that is not LuaJIT 2.1's. */
bool read_opcode_names(struct survey *survey);

/* Given the number of opcodes, finds where their handlers start. */
bool read_handlers(struct survey *survey);

/* Finds the names of the IR's opcodes. */
void read_ir_opcodes(struct survey *survey);

/* Gives the trace errors their texts, which no binary holds. */
void name_trace_errors(struct vm_description *description);

/* Finds the builtins' names, and with them which libraries and which fork this is. */
void read_builtins(struct survey *survey);

/* The id of the builtin with that name, or 0. */
int find_builtin(const struct vm_description *description, const char *name);

/* Whether the build interns strings as LuaJIT has since 2020-06, when many fields moved. */
bool has_string_ids(const struct vm_layout *layout);

/* The formats of a trace's snapshots, oldest first. */
enum snapshot_format {
    SNAPSHOTS_NARROW,
    SNAPSHOTS_WIDE,             /* since 2019-01 */
    SNAPSHOTS_WITH_CODE_OFFSET, /* since 2021-03 */
    SNAPSHOT_FORMAT_COUNT
};

void apply_snapshot_format(struct vm_layout *layout, enum snapshot_format format);

/* Fills in the members that the interpreter's code does not give. */
void apply_known_offsets(struct survey *survey);
void apply_known_jit_offsets(struct survey *survey);

/* Checks the layout against a scratch VM in a child, and corrects it. Does nothing if none can be created. */
void calibrate(struct survey *survey);
