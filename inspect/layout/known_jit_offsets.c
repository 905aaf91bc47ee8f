/* The same as known_offsets.c, for the compiler's state and its traces. If the distance between two fields
 * that the interpreter uses matches no known build, the fields between them stay absent. */
#include "inspect/layout/survey.h"

enum {
    HOT_COUNTERS_SIZE = 128, /* between jit_State and the dispatch table */
    PROFILER_SIZE = 16,      /* prev_pt, prev_line, prof_mode */
    OPENRESTY_PRNG_SIZE = 32,
    TARANTOOL_METRICS_SIZE = 24,
    PENALTY_SLOTS = 64,
    TRACE_TAIL_SIZE = 32, /* from mcode on */
    GDB_ENTRY_SIZE = 8,
    /* From `parent` to the profiler's fields. */
    TAIL_FIRST = 72,
    TAIL_WITH_EXIT_CODE = 80,
    TAIL_WITH_CODE_RANGE = 96,
};

void apply_snapshot_format(struct vm_layout *layout, enum snapshot_format format)
{
    bool narrow = format == SNAPSHOTS_NARROW;
    int32_t reference = reference_size(layout);
    layout->trace.snapshot_count = narrow ? layout->trace.ir_start + 4 : reference + 2;
    layout->trace.snapshot_map_count = layout->trace.ir_start + (narrow ? 6 : 4);
    layout->trace.link_type = narrow ? reference + 3 : layout->trace.next_side + 4;
    layout->snapshot.size = narrow ? 8 : 12;
    layout->snapshot.map_offset = 0;
    layout->snapshot.map_offset_size = narrow ? 2 : 4;
    layout->snapshot.ref = layout->snapshot.map_offset_size;
    layout->snapshot.code_offset = format == SNAPSHOTS_WITH_CODE_OFFSET ? 6 : LAYOUT_ABSENT;
    layout->snapshot.slot_count = layout->snapshot.ref + (format == SNAPSHOTS_WITH_CODE_OFFSET ? 4 : 2);
    layout->snapshot.entry_count = layout->snapshot.slot_count + 2;
}

static void know_traces(struct vm_layout *layout)
{
    int32_t reference = reference_size(layout);
    int32_t code = layout->trace.code;
    layout->trace.ir_end = reference + 4;
    layout->trace.ir = 4 * reference;
    layout->trace.ir_start = layout->trace.ir + 8;
    layout->trace.snapshots = layout->trace.ir + 16;
    layout->trace.snapshot_map = layout->trace.ir + 24;
    layout->trace.start_prototype = code - 8 - 2 * reference;
    layout->trace.start_pc = code - 8 - reference;
    layout->trace.start_instruction = code - 8;
    layout->trace.code_size = code - 4;
    layout->trace.loop_offset = code + 8;
    layout->trace.stack_adjustment = code + 14;
    layout->trace.number = code + 16;
    layout->trace.link = code + 18;
    layout->trace.root = code + 20;
    layout->trace.next_side = code + 24;
}

/* The end of jit_State: parent, exitno, ..., errinfo, the profiler's fields, and OpenResty's generator. */
static void know_tail(const struct survey *survey, struct vm_layout *layout)
{
    bool recent = has_string_ids(layout);
    int32_t end = layout->global.dispatch - layout->global.jit - HOT_COUNTERS_SIZE;
    if (survey->is_openresty && recent)
        end -= OPENRESTY_PRNG_SIZE;
    int32_t tail = end - layout->jit.parent - (survey->has_profiler ? PROFILER_SIZE : 0) -
                   (survey->is_tarantool ? TARANTOOL_METRICS_SIZE : 0);
    if (tail != TAIL_FIRST && tail != TAIL_WITH_EXIT_CODE && tail != TAIL_WITH_CODE_RANGE)
        return;
    if (survey->has_profiler)
        layout->jit.profile_mode = end - 4;
    /* exitcode came with mcofs. Nothing outside a VM tells the two older formats apart. */
    if (tail != TAIL_FIRST)
        apply_snapshot_format(layout, SNAPSHOTS_WITH_CODE_OFFSET);
    else if (recent)
        apply_snapshot_format(layout, SNAPSHOTS_WIDE);
}

/* Backward from `parent`: startpc, scev, the back-propagation cache, [prngstate,] penaltyslot, the penalties.
 * Forward from `trace`: sizes, the IR chains, the slots, parameters and exit stubs,
 * whose lengths drift a little. */
static void know_penalties(struct vm_layout *layout)
{
    enum {
        MIN_DISTANCE = 1400,
        MAX_DISTANCE = 1480
    };
    int32_t between =
        layout->gc64 ? (has_string_ids(layout) ? 168 : 176) : (has_string_ids(layout) ? 160 : 168);
    int32_t penalties = layout->jit.parent - between - PENALTY_SLOTS * 2 * reference_size(layout);
    int32_t distance = penalties - layout->jit.traces;
    if (distance >= MIN_DISTANCE && distance <= MAX_DISTANCE)
        layout->jit.penalties = penalties;
}

void apply_known_jit_offsets(struct survey *survey)
{
    struct vm_layout *layout = &survey->description->layout;
    int32_t thread = survey->landmarks.jit_thread;
    if (thread == LAYOUT_ABSENT || layout->trace.code == LAYOUT_ABSENT ||
        layout->jit.traces == LAYOUT_ABSENT || layout->jit.parent == LAYOUT_ABSENT)
        return;
    layout->jit.current = 0;
    layout->jit.pc = thread + 8;
    layout->jit.flags = thread + 40;
    layout->jit.state = layout->jit.flags + 68;
    layout->jit.trace_capacity = layout->jit.traces + 12;
    know_traces(layout);
    /* jit_State starts with a trace and a pointer.
     * If that trace is longer than known, a fork has added a field. */
    int32_t after_code = thread - 8 - layout->trace.code;
    if (after_code != TRACE_TAIL_SIZE && after_code != TRACE_TAIL_SIZE + GDB_ENTRY_SIZE)
        layout->trace.loop_offset = LAYOUT_ABSENT;
    know_tail(survey, layout);
    know_penalties(layout);
}
