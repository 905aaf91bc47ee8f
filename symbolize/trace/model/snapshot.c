/* The frames in a snapshot. Its entries are the slots that the trace has changed, in ascending order.
 *
 *   GC64:     ... [continuation PC] [function] [link, flagged] base ...     then: PC << 8 | base - 2
 *   without:  ... [function, flagged] base ...                              then: PC, links innermost first
 *
 * A link is a return PC, or a size with the kind of frame in its low bits. Without GC64, a continuation's PC
 * follows its link. */
#include <string.h>

#include "inspect/luajit/value.h"
#include "symbolize/trace/model/model.h"

enum {
    LINK_KIND_MASK = 3,
    LINK_LUA = 0,
    LINK_VARARG = 3,
    LINK_CONTINUATION_MASK = 7,
    LINK_CONTINUATION = 2
};

struct snapshot_reader {
    struct trace *trace;
    const struct snapshot *snapshot;
    uint32_t next_link;
};

struct snapshot_frame {
    uint16_t base, vararg_slots;
    bool is_vararg;
    vm_address pc; /* its current instruction; 0 in a builtin */
};

static uint32_t slot_ref(const struct snapshot *snapshot, uint32_t slot)
{
    for (uint32_t i = 0; i < snapshot->raw.entry_count; i++)
        if (snapshot->entries[i] >> 24 == slot)
            return snapshot->entries[i] & 0xffff;
    return 0;
}

/* `slot` holds it with GC64. */
static uint64_t read_link(struct snapshot_reader *reader, uint32_t slot)
{
    const struct trace *trace = reader->trace;
    if (trace->vm->layout.gc64)
        return ir_at(&trace->ir, slot_ref(reader->snapshot, slot))->value;
    return reader->next_link < trace->record->map_count ? trace->map[reader->next_link++] : 0;
}

static vm_address read_pc(struct snapshot_reader *reader)
{
    uint64_t pc = 0;
    const struct vm_layout *layout = &reader->trace->vm->layout;
    memcpy(&pc, &reader->trace->map[reader->next_link++], (size_t)reference_size(layout));
    return layout->gc64 ? pc >> 8 : pc;
}

/* The base of the innermost frame under `base`. */
static uint16_t base_below(const struct snapshot_reader *reader, uint32_t base)
{
    uint16_t lowest = frame_overhead(reader->trace);
    for (uint32_t i = reader->snapshot->raw.entry_count; i-- > 0;) {
        uint32_t entry = reader->snapshot->entries[i], its_base = (entry >> 24) + 1;
        if ((entry & SNAPSHOT_FRAME) && its_base < base && its_base > lowest)
            return (uint16_t)its_base;
    }
    return lowest;
}

/* Innermost first. The bases descend, so there are at most TRACE_MAX_DEPTH. */
static uint32_t read_frames(struct snapshot_reader *reader, struct snapshot_frame *frames)
{
    uint16_t overhead = frame_overhead(reader->trace);
    uint32_t count = 1;
    uint16_t base = base_below(reader, UINT32_MAX);
    frames[0] = (struct snapshot_frame){.base = base, .pc = read_pc(reader)};
    while (base > overhead) {
        uint64_t link = read_link(reader, base - 1U);
        uint16_t below = base_below(reader, base);
        if ((link & LINK_KIND_MASK) == LINK_VARARG) {
            frames[count - 1].is_vararg = true;
            frames[count - 1].vararg_slots = (uint16_t)(base - below - overhead);
        } else {
            if ((link & LINK_CONTINUATION_MASK) == LINK_CONTINUATION)
                link = read_link(reader, base - 3U);
            bool is_pc = link && (link & LINK_KIND_MASK) == LINK_LUA;
            frames[count++] =
                (struct snapshot_frame){.base = below, .pc = is_pc ? link - sizeof(uint32_t) : 0};
        }
        base = below;
    }
    return count;
}

/* A builtin, or a function whose bytecode holds the frame's PC. */
static uint16_t frame_function(const struct snapshot_reader *reader, const struct snapshot_frame *frame)
{
    const struct trace *trace = reader->trace;
    uint16_t by_pc = function_at_pc(trace, frame->pc);
    uint16_t by_constant =
        function_of_constant(trace, slot_ref(reader->snapshot, frame->base - frame_overhead(trace)));
    if (by_constant == NO_FUNCTION)
        return by_pc;
    const struct function *function = &trace->functions[by_constant];
    if (by_pc == NO_FUNCTION)
        return function->builtin_id ? by_constant : NO_FUNCTION;
    bool is_same_code = function->bytecode == trace->functions[by_pc].bytecode &&
                        function->bytecode_count == trace->functions[by_pc].bytecode_count;
    return is_same_code ? by_constant : by_pc;
}

static uint16_t vararg_count(const struct function *function, const struct snapshot_frame *frame)
{
    if (!frame->is_vararg || !function->prototype)
        return UNKNOWN_COUNT;
    uint16_t parameters = function->prototype->shape.parameter_count;
    return frame->vararg_slots > parameters ? frame->vararg_slots - parameters : 0;
}

static struct point resolve(struct trace *trace, const struct snapshot *snapshot)
{
    struct snapshot_reader reader = {trace, snapshot, snapshot->raw.map_offset + snapshot->raw.entry_count};
    struct snapshot_frame frames[TRACE_MAX_DEPTH];
    struct point point = {.is_set = true};
    for (uint32_t i = read_frames(&reader, frames); i-- > 0;) {
        uint16_t index = frame_function(&reader, &frames[i]);
        uint32_t invocation = NO_INVOCATION;
        if (index != NO_FUNCTION)
            invocation = invocation_intern(
                trace, (struct invocation){point.invocation, point.position, index, frames[i].base,
                                           vararg_count(&trace->functions[index], &frames[i]), 0, 0});
        if (invocation == NO_INVOCATION) {
            point.may_be_deeper = true;
            break;
        }
        const struct function *function = &trace->functions[index];
        point.invocation = invocation;
        point.position =
            function->builtin_id ? 0 : (uint32_t)((frames[i].pc - function->bytecode) / sizeof(uint32_t));
    }
    return point;
}

void snapshots_resolve(struct trace *trace)
{
    for (uint32_t i = 0; !trace->has_resolved_snapshots && i < trace->record->snapshot_count; i++)
        trace->snapshots[i].resume = resolve(trace, &trace->snapshots[i]);
    trace->has_resolved_snapshots = true;
}

uint32_t snapshot_at_offset(const struct trace *trace, uint32_t offset)
{
    uint32_t index = trace->record->snapshot_count - 1;
    while (index && trace->snapshots[index].raw.code_offset > offset)
        index--;
    return index;
}

uint32_t snapshot_before(const struct trace *trace, uint32_t ref)
{
    uint32_t low = 0, high = trace->record->snapshot_count;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (trace->snapshots[middle].raw.ref <= ref)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Code between two snapshots lies on the path from one to the other, which may pass through other lines and
 * calls. The body of a loop ends where the trace starts. */
struct point snapshot_span(const struct trace *trace, uint32_t index)
{
    struct point point = trace->snapshots[index].resume;
    if (index + 1 < trace->record->snapshot_count)
        point = points_merge(trace, point, trace->snapshots[index + 1].resume);
    else if (trace->record->loop_offset)
        point = points_merge(trace, point, trace->snapshots[0].resume);
    else
        return point;
    point.position = POSITION_UNKNOWN;
    point.may_be_deeper = true;
    return point;
}
