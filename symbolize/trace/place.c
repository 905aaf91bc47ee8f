/* Implements the queries of trace.h. */
#include <stdlib.h>
#include <uthash.h>

#include "symbolize/trace/machine/code.h"
#include "symbolize/trace/replay/ir_points.h"
#include "symbolize/trace/trace.h"

static const struct trace_frame unknown_frame = {.kind = FRAME_UNKNOWN, .position = UNKNOWN_TRACE};

static struct cached_place *cache_place(struct trace *trace, struct point point, uint64_t key)
{
    uint32_t depth = trace->invocations.items[point.invocation].depth;
    struct cached_place *place = allocate(1, sizeof *place + depth * sizeof *place->frames);
    place->key = key;
    while (place->count < depth) {
        const struct invocation *invocation = &trace->invocations.items[point.invocation];
        place->frames[place->count++] = frame_of(&trace->functions[invocation->function], point.position);
        point = (struct point){.invocation = invocation->caller, .position = invocation->call_position};
    }
    HASH_ADD(hh, trace->places, key, sizeof key, place);
    return place;
}

static struct trace_place place_of(struct trace *trace, struct point point)
{
    /* No trace runs a C function. It only leaves the call ready for the interpreter. */
    if (point_is_in_c_function(trace, point)) {
        const struct invocation *callee = &trace->invocations.items[point.invocation];
        point = (struct point){.invocation = callee->caller, .position = callee->call_position};
    }
    if (point.invocation == NO_INVOCATION)
        return (struct trace_place){.frames = &unknown_frame, .count = 1};
    uint64_t key = (uint64_t)point.invocation << 32 | point.position;
    struct cached_place *place;
    HASH_FIND(hh, trace->places, &key, sizeof key, place);
    if (!place)
        place = cache_place(trace, point, key);
    return (struct trace_place){place->frames, place->count, point.may_be_deeper, false};
}

/* What is true at every instruction of the trace. */
static struct point whole_trace(struct trace *trace)
{
    /* If the build's snapshots cannot be read, this is all that is known. The user is told
     * of that elsewhere. */
    if (!(trace->vm->layout.features & VM_FEATURE_SNAPSHOTS))
        return (struct point){invocation_intern(trace, (struct invocation){0}), POSITION_UNKNOWN, true, true};
    /* Only a loop is sure to stay in the function where it starts: others may return or make tail calls. */
    if (!trace->record->snapshot_count && !trace->record->loop_offset)
        return (struct point){.is_set = true};
    struct point point = start_point(trace);
    for (uint32_t i = 0; i < trace->record->snapshot_count; i++)
        point = points_merge(trace, point, trace->snapshots[i].resume);
    point.position = POSITION_UNKNOWN;
    point.may_be_deeper = true;
    return point;
}

static struct point point_without_code(struct trace *trace, uint32_t offset)
{
    return has_code_offsets(trace) ? snapshot_span(trace, snapshot_at_offset(trace, offset))
                                   : whole_trace(trace);
}

struct trace_place trace_place_at(struct trace *trace, uint32_t offset)
{
    snapshots_resolve(trace);
    if (offset >= trace->record->code_size)
        return place_of(trace, (struct point){0});
    const struct code_piece *code = code_around(trace, offset);
    size_t low = 0, high = code->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (code->instructions[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    if (!high || !code->origins[low].first)
        return place_of(trace, point_without_code(trace, offset));
    struct trace_place place = place_of(trace, ir_span_point(trace, code->origins[low]));
    place.is_ffi_call = code_is_ffi_call(trace, code, low);
    return place;
}

struct trace_place trace_place_of_exit(struct trace *trace, uint32_t exit)
{
    snapshots_resolve(trace);
    return place_of(trace, exit < trace->record->snapshot_count ? trace->snapshots[exit].resume
                                                                : whole_trace(trace));
}

const struct trace_instruction *trace_instructions(struct trace *trace, size_t *count)
{
    snapshots_resolve(trace);
    if (!trace->is_analysed_whole && has_ir(trace))
        ir_points_find_all(trace);
    trace->is_analysed_whole = true;
    *count = code_whole(trace)->count;
    return code_whole(trace)->instructions;
}
