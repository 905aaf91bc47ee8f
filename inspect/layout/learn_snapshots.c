/* Tells the two older formats of snapshots apart, by the one under which a trace's snapshots make sense. */
#include "inspect/layout/learn.h"
#include "inspect/layout/survey.h"
#include "inspect/luajit/trace_source.h"

enum {
    MAX_TRACES = 64,
    MIN_SNAPSHOTS = 2
};

bool needs_snapshot_format(const struct vm_description *description)
{
    const struct vm_layout *layout = &description->layout;
    return (layout->features & VM_FEATURE_TRACES) && layout->snapshot.size == LAYOUT_ABSENT &&
           !has_string_ids(layout) && description->ir_opcode_names[0][0];
}

/* Snapshots follow the IR's order, and their entries fill the map from its start without overlap. */
static bool snapshots_fit(struct reader *reader, const struct vm_layout *layout, vm_address address)
{
    struct trace_source trace;
    if (!trace_source_open(&trace, reader, layout, address) || trace.snapshot_count < MIN_SNAPSHOTS)
        return false;
    struct trace_snapshot previous = trace_source_snapshot(&trace, 0);
    if (previous.map_offset != 0 || previous.ref < trace.first_ref)
        return false;
    for (uint32_t i = 1; i < trace.snapshot_count; i++) {
        struct trace_snapshot next = trace_source_snapshot(&trace, i);
        if (next.ref < previous.ref || next.ref > trace.end_ref ||
            next.map_offset <= previous.map_offset + previous.entry_count ||
            next.map_offset + next.entry_count >= trace.map_count)
            return false;
        previous = next;
    }
    return true;
}

bool learn_snapshot_format(struct vm_description *description, struct reader *reader, vm_address global)
{
    struct vm_layout *layout = &description->layout;
    struct vm_layout narrow = *layout, wide = *layout;
    narrow.features = wide.features = layout->features | VM_FEATURE_SNAPSHOTS;
    apply_snapshot_format(&narrow, SNAPSHOTS_NARROW);
    apply_snapshot_format(&wide, SNAPSHOTS_WIDE);
    vm_address jit = member(global, layout->global.jit);
    vm_address traces = read_u64(reader, member(jit, layout->jit.traces));
    uint32_t capacity = read_u32(reader, member(jit, layout->jit.trace_capacity));
    for (uint32_t number = 1; number < capacity && number < MAX_TRACES; number++) {
        vm_address trace = read_ref(reader, layout, ref_element(layout, traces, number));
        bool is_narrow = snapshots_fit(reader, &narrow, trace);
        if (is_narrow != snapshots_fit(reader, &wide, trace)) {
            *layout = is_narrow ? narrow : wide;
            return true;
        }
    }
    return false;
}
