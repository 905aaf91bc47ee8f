#include "symbolize/trace/replay/ir_points.h"

#include "symbolize/trace/replay/replay.h"

/* In IR instructions. With these, under one instruction in a thousand of luacheck's traces gets another place
 * than from a search of the whole trace, and then nearly always a less exact one. */
enum {
    LEAD_IN = 16,
    LEAD_OUT = 1
};

/* The replay ends at this snapshot: a loop's body is not recorded, but copied. */
static uint32_t last_snapshot(const struct trace *trace)
{
    return snapshot_before(trace, trace->ir.loop ? trace->ir.loop : trace->ir.end);
}

static uint32_t snapshot_index(const struct trace *trace, uint32_t snapshot)
{
    return trace->snapshots[snapshot].raw.ref - (uint32_t)IR_BASE_REF;
}

static struct point end_point(struct trace *trace)
{
    return trace->ir.loop ? start_point(trace) : trace->snapshots[last_snapshot(trace)].resume;
}

/* Sets the points from snapshot `first` to snapshot `end`. The search covers some more on both sides: it
 * learns there what the stack slots hold, and which way the branches went. */
static void replay_between(struct trace *trace, uint32_t first, uint32_t end)
{
    uint32_t count = trace->record->instruction_count, from = first, to = end, last = last_snapshot(trace);
    while (from && snapshot_index(trace, first) - snapshot_index(trace, from) < LEAD_IN)
        from--;
    while (to < last && snapshot_index(trace, to) - snapshot_index(trace, end) < LEAD_OUT)
        to++;
    struct point *points = allocate(count + 1, sizeof *points);
    guess_find_clues(trace);
    do {
        for (uint32_t i = 0; i < count; i++)
            points[i] = i < snapshot_index(trace, 0) ? start_point(trace) : (struct point){0};
        points[count] = end_point(trace);
    } while (!replay_search(trace, from, to, points));

    if (!trace->ir_points)
        trace->ir_points = allocate(count + 1, sizeof *trace->ir_points);
    for (uint32_t i = snapshot_index(trace, first); i < snapshot_index(trace, end); i++)
        trace->ir_points[i] = points[i];
    for (uint32_t snapshot = first; snapshot < end; snapshot++)
        trace->snapshots[snapshot].is_replayed = true;
    free(points);
}

void ir_points_find_all(struct trace *trace)
{
    if (last_snapshot(trace))
        replay_between(trace, 0, last_snapshot(trace));
}

/* For an instruction before the loop. Not set if the replay cannot tell. */
static struct point recorded_point(struct trace *trace, uint32_t ref)
{
    if (ref < trace->snapshots[0].raw.ref)
        return start_point(trace);
    uint32_t snapshot = snapshot_before(trace, ref);
    if (snapshot >= last_snapshot(trace))
        return (struct point){0};
    if (!trace->snapshots[snapshot].is_replayed)
        replay_between(trace, snapshot, snapshot + 1);
    return trace->ir_points[ref - IR_BASE_REF];
}

static struct point copied_point(struct trace *trace, uint32_t ref)
{
    if (ref == trace->ir.loop)
        return start_point(trace);
    if (!trace->loop_origins)
        trace->loop_origins = loop_origins_find(trace);
    struct ir_span originals = trace->loop_origins[ref - trace->ir.loop];
    struct point point = {0};
    for (uint32_t original = originals.first; original && original <= originals.last; original++)
        if (!ir_is_filler(ir_at(&trace->ir, original)))
            point = points_merge(trace, point, recorded_point(trace, original));
    return point;
}

/* After a tail call of a C function there is no caller to stand for it. */
static struct point tail_point(struct trace *trace)
{
    struct point point = end_point(trace);
    for (uint32_t ref = trace->ir.end; ref-- > IR_BASE_REF && point_is_in_c_function(trace, point) &&
                                       trace->invocations.items[point.invocation].depth == 1;)
        if (!ir_is_filler(ir_at(&trace->ir, ref)))
            point = ir_point(trace, ref);
    return point;
}

struct point ir_point(struct trace *trace, uint32_t ref)
{
    if (ref >= trace->ir.end)
        return tail_point(trace);
    bool is_copy = trace->ir.loop && ref >= trace->ir.loop;
    struct point point = is_copy ? copied_point(trace, ref) : recorded_point(trace, ref);
    return point.is_set ? point : snapshot_span(trace, snapshot_before(trace, ref));
}

struct point ir_span_point(struct trace *trace, struct ir_span span)
{
    struct point point = {0};
    for (uint32_t ref = span.first; ref && ref <= span.last; ref++)
        if (ref == span.first || ref == span.last || ir_has_code(ir_at(&trace->ir, ref)))
            point = points_merge(trace, point, ir_point(trace, ref));
    return point;
}
