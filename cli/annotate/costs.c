#include "cli/annotate/costs.h"

#include <stdlib.h>

/* Samples that count alike. */
struct sample_group {
    capture_id stack;
    uint32_t state;
    uint64_t weight;
};

struct groups {
    struct key_table index;
    ARRAY(struct sample_group) list;
};

static struct cost *cost_at(struct costs *costs, enum cost_kind kind, capture_id owner, uint64_t place)
{
    return KEYED_ITEM(&costs->index, costs->items, KEY_OF_NUMBERS(kind, owner, place));
}

static void add_own(struct cost *cost, uint32_t state, uint64_t weight)
{
    cost->own += weight;
    cost->own_states[state] += weight;
}

struct trace_pass {
    struct costs *costs;
    const struct catalog *catalog;
};

/* A helper that a trace calls, such as libm's sin, runs in the trace's state. */
static bool ends_in_native_code(const struct catalog *catalog, capture_id stack)
{
    const struct capture_location *leaf = &catalog->locations.items[catalog->stacks.items[stack].location];
    return catalog->functions.items[leaf->function].kind == CAPTURE_FUNCTION_NATIVE;
}

static void count_in_trace(void *context, const struct profile_sample *sample)
{
    const struct trace_pass *pass = context;
    const struct capture_sample *record = sample->record;
    bool leaving = record->flags & CAPTURE_SAMPLE_TRACE_EXIT;
    const struct {
        enum cost_kind kind;
        uint64_t place;
    } parts[] = {{COST_TRACE, 0}, {leaving ? COST_TRACE_EXIT : COST_TRACE_OFFSET, record->trace_position}};
    for (size_t i = 0; record->trace && i < COUNT_OF(parts); i++) {
        struct cost *cost = cost_at(pass->costs, parts[i].kind, record->trace, parts[i].place);
        cost->total += sample->weight;
        if (record->state == VM_STATE_TRACE && !leaving && !ends_in_native_code(pass->catalog, record->stack))
            add_own(cost, record->state, sample->weight);
    }
}

static void group_sample(void *context, const struct profile_sample *sample)
{
    struct groups *groups = context;
    const struct capture_sample *record = sample->record;
    struct sample_group *group =
        KEYED_ITEM(&groups->index, groups->list, key_of_pair(record->stack, record->state));
    *group = (struct sample_group){record->stack, record->state, group->weight + sample->weight};
}

static void count_location(struct costs *costs, const struct capture_location *location,
                           const struct sample_group *group, size_t serial, bool own)
{
    const uint64_t places[] = {
        [COST_FUNCTION] = 0, [COST_LINE] = location->line, [COST_POSITION] = location->position};
    for (enum cost_kind kind = COST_FUNCTION; kind <= COST_POSITION; kind++) {
        struct cost *cost = cost_at(costs, kind, location->function, places[kind]);
        if (own)
            add_own(cost, group->state, group->weight);
        if (cost->last_stack != serial)
            cost->total += group->weight;
        cost->last_stack = serial;
    }
}

static void count_group(struct costs *costs, const struct catalog *catalog, const bool *functions,
                        const struct sample_group *group, size_t serial)
{
    bool met_lua = false;
    for (capture_id stack = group->stack; stack; stack = catalog->stacks.items[stack].caller) {
        const struct capture_location *location =
            &catalog->locations.items[catalog->stacks.items[stack].location];
        bool is_lua = catalog->functions.items[location->function].kind == CAPTURE_FUNCTION_LUA;
        if (functions[location->function])
            count_location(costs, location, group, serial, is_lua ? !met_lua : stack == group->stack);
        met_lua |= is_lua;
    }
}

void costs_init(struct costs *costs, struct profile *profile, const bool *functions)
{
    struct groups groups = {0};
    *costs = (struct costs){0};
    if (functions)
        profile_each_sample(profile, group_sample, &groups);
    else
        profile_each_sample(profile, count_in_trace, &(struct trace_pass){costs, &profile->catalog});
    for (size_t i = 0; i < groups.list.count; i++)
        count_group(costs, &profile->catalog, functions, &groups.list.items[i], i + 1);
    key_table_deinit(&groups.index);
    free(groups.list.items);
}

void costs_deinit(struct costs *costs)
{
    key_table_deinit(&costs->index);
    free(costs->items.items);
}

struct cost cost_of(const struct costs *costs, enum cost_kind kind, capture_id owner, uint64_t place)
{
    uint32_t number = key_table_get(&costs->index, KEY_OF_NUMBERS(kind, owner, place));
    return number ? costs->items.items[number - 1] : (struct cost){0};
}

struct cost cost_of_range(const struct costs *costs, enum cost_kind kind, capture_id owner, uint64_t start,
                          uint64_t size)
{
    struct cost sum = {0};
    for (uint64_t i = 0; i < size; i++) {
        struct cost cost = cost_of(costs, kind, owner, start + i);
        sum.own += cost.own;
        sum.total += cost.total;
    }
    return sum;
}
