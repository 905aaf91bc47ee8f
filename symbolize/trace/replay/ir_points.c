/* Gives each IR instruction its point in the bytecode. */
#include "symbolize/trace/replay/ir_points.h"

#include "symbolize/trace/replay/replay.h"

/* 0 if there is none. */
static uint32_t find_loop(const struct ir *ir)
{
    for (uint32_t ref = IR_BASE_REF + 1; ref < ir->end; ref++)
        if (ir_at(ir, ref)->opcode == IR_LOOP)
            return ref;
    return 0;
}

void ir_points_find(struct trace *trace)
{
    uint32_t count = trace->record->instruction_count, loop = find_loop(&trace->ir);
    uint32_t last_snapshot = snapshot_before(trace, loop ? loop : trace->ir.end);
    struct point *points = trace->ir_points = allocate(count + 1, sizeof *points);
    struct point start = start_point(trace);
    for (uint32_t i = 0; i < trace->snapshots[0].raw.ref - (uint32_t)IR_BASE_REF; i++)
        points[i] = start;
    points[count] = loop ? start : trace->snapshots[last_snapshot].resume;
    if (last_snapshot)
        replay_search(trace, last_snapshot);
    if (loop) {
        points[loop - IR_BASE_REF] = start;
        loop_points_find(trace, loop);
    }
    for (uint32_t i = 1; i < count; i++)
        if (!points[i].is_set)
            points[i] = snapshot_span(trace, snapshot_before(trace, IR_BASE_REF + i));
    /* After a tail call of a C function there is no caller to stand for it. */
    for (uint32_t i = count; i-- > 0 && point_is_in_c_function(trace, points[count]) &&
                             trace->activations.items[points[count].activation].depth == 1;)
        if (!ir_is_filler(ir_at(&trace->ir, IR_BASE_REF + i)))
            points[count] = points[i];
}
