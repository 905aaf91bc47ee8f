/* Gives each IR instruction its point in the bytecode. */
#include "symbolize/trace/model.h"

void ir_points_find(struct trace *trace)
{
    uint32_t count = trace->record->instruction_count;
    trace->ir_points = allocate(count + 1, sizeof *trace->ir_points);
    trace->ir_points[0] = start_point(trace);
    for (uint32_t i = 1; i <= count; i++)
        trace->ir_points[i] = snapshot_span(trace, snapshot_before(trace, IR_BASE_REF + i));
}
