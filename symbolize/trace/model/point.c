/* Stacks of inlined frames, as paths in a tree of calls. */
#include <string.h>

#include "symbolize/trace/model/model.h"

enum {
    MAX_INVOCATIONS = 8192
};

static uint16_t *bucket_of(struct trace *trace, struct invocation invocation)
{
    uint32_t mixed = (invocation.caller * 61 + invocation.call_position) * 61 + invocation.function;
    return &trace->invocation_buckets[mixed * UINT32_C(0x9e3779b1) >> 16 & (INVOCATION_BUCKETS - 1)];
}

uint32_t invocation_intern(struct trace *trace, struct invocation invocation)
{
    if (!trace->invocations.count)
        *ARRAY_PUSH(trace->invocations) = (struct invocation){.function = NO_FUNCTION};
    const struct invocation *known = trace->invocations.items;
    uint16_t *bucket = bucket_of(trace, invocation);
    invocation.depth = known[invocation.caller].depth + 1;
    for (uint16_t i = *bucket; i; i = (uint16_t)known[i].next)
        if (memcmp(&known[i], &invocation, offsetof(struct invocation, next)) == 0)
            return i;
    if (invocation.depth > TRACE_MAX_DEPTH || invocation.function == NO_FUNCTION ||
        trace->invocations.count == MAX_INVOCATIONS)
        return NO_INVOCATION;
    invocation.next = *bucket;
    *bucket = (uint16_t)trace->invocations.count;
    *ARRAY_PUSH(trace->invocations) = invocation;
    return *bucket;
}

struct point start_point(struct trace *trace)
{
    const struct record_trace *record = trace->record;
    /* A side trace may start in a function that its parent inlined. */
    if (record->root)
        return record->snapshot_count ? trace->snapshots[0].resume : (struct point){.is_set = true};
    struct invocation base = {.base = frame_overhead(trace), .vararg_count = UNKNOWN_COUNT};
    return (struct point){invocation_intern(trace, base), trace_start(trace).position, false, true};
}

bool point_is_in_c_function(const struct trace *trace, struct point point)
{
    return point.invocation != NO_INVOCATION &&
           trace->functions[trace->invocations.items[point.invocation].function].builtin_id == C_FUNCTION_ID;
}

struct level {
    const struct function *function;
    uint32_t invocation, position;
};

/* Outermost first. */
static uint32_t expand(const struct trace *trace, struct point point, struct level *levels)
{
    if (point.invocation == NO_INVOCATION)
        return 0;
    uint32_t depth = trace->invocations.items[point.invocation].depth;
    for (uint32_t i = depth; i-- > 0;) {
        const struct invocation *invocation = &trace->invocations.items[point.invocation];
        levels[i] = (struct level){&trace->functions[invocation->function], point.invocation, point.position};
        point = (struct point){.invocation = invocation->caller, .position = invocation->call_position};
    }
    return depth;
}

static bool same_function(const struct function *a, const struct function *b)
{
    return a->bytecode == b->bytecode && a->builtin_id == b->builtin_id;
}

bool points_equal(const struct trace *trace, struct point a, struct point b)
{
    while (a.position == b.position && a.invocation != NO_INVOCATION && b.invocation != NO_INVOCATION) {
        const struct invocation *left = &trace->invocations.items[a.invocation];
        const struct invocation *right = &trace->invocations.items[b.invocation];
        if (!same_function(&trace->functions[left->function], &trace->functions[right->function]))
            return false;
        if (left->caller == right->caller)
            return left->call_position == right->call_position;
        a = (struct point){.invocation = left->caller, .position = left->call_position};
        b = (struct point){.invocation = right->caller, .position = right->call_position};
    }
    return false;
}

static bool same_line(const struct function *function, uint32_t a, uint32_t b)
{
    if (!function->prototype || a == POSITION_UNKNOWN || b == POSITION_UNKNOWN)
        return false;
    uint32_t line = prototype_line(function->prototype, a);
    return line && line == prototype_line(function->prototype, b);
}

struct point points_merge(const struct trace *trace, struct point a, struct point b)
{
    if (!a.is_set || !b.is_set)
        return a.is_set ? a : b;
    struct level left[TRACE_MAX_DEPTH], right[TRACE_MAX_DEPTH];
    uint32_t left_depth = expand(trace, a, left), right_depth = expand(trace, b, right);
    struct point merged = {.is_set = true};
    uint32_t depth = 0;
    bool agree = true;
    for (; agree && depth < left_depth && depth < right_depth; depth++) {
        if (!same_function(left[depth].function, right[depth].function))
            break;
        agree = left[depth].position == right[depth].position;
        merged.invocation = left[depth].invocation;
        merged.position =
            agree || same_line(left[depth].function, left[depth].position, right[depth].position)
                ? left[depth].position
                : POSITION_UNKNOWN;
    }
    merged.may_be_deeper = a.may_be_deeper || b.may_be_deeper || depth < left_depth || depth < right_depth;
    return merged;
}
