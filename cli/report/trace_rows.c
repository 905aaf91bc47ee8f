#include "cli/report/trace_rows.h"

#include <stdlib.h>

struct trace_weights {
    uint64_t all, in_loop, in_entry, leaving;
    uint64_t states[VM_STATE_COUNT];
    json_t *row;
};

enum part_kind {
    PART_FUNCTION,
    PART_LINE,
    PART_EXIT
};

/* A share of one trace. */
struct trace_part {
    capture_id trace;
    enum part_kind kind;
    capture_id location;
    uint32_t exit;
    uint64_t weight;
};

struct trace_tally {
    struct profile *profile;
    struct trace_weights *traces;
    ARRAY(struct trace_part) parts;
    struct key_table part_index;
};

static void add_part(struct trace_tally *tally, uint64_t thing, struct trace_part more)
{
    struct trace_part *part =
        KEYED_ITEM(&tally->part_index, tally->parts, KEY_OF_NUMBERS(more.trace, more.kind, thing));
    more.weight += part->weight;
    *part = more;
}

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct trace_tally *tally = context;
    const struct catalog *catalog = &tally->profile->catalog;
    const struct capture_sample *record = sample->record;
    if (!record->trace)
        return;
    struct trace_weights *trace = &tally->traces[record->trace];
    struct trace_part part = {record->trace, PART_EXIT, sample->lua_location, record->trace_position,
                              sample->weight};
    uint32_t loop_offset = catalog->traces.items[record->trace].loop_offset;
    trace->all += sample->weight;
    trace->states[record->state] += sample->weight;
    if (record->flags & CAPTURE_SAMPLE_TRACE_EXIT) {
        trace->leaving += sample->weight;
        add_part(tally, part.exit, part);
        return;
    }
    if (record->trace_position != CAPTURE_POSITION_UNKNOWN)
        *(loop_offset && record->trace_position >= loop_offset ? &trace->in_loop : &trace->in_entry) +=
            sample->weight;
    if (!part.location)
        return;
    const struct capture_location *location = &catalog->locations.items[part.location];
    part.kind = PART_FUNCTION;
    add_part(tally, location->function, part);
    part.kind = PART_LINE;
    add_part(tally, key_of_pair(location->function, location->line), part);
}

static json_t *count_or_null(uint32_t value, uint32_t none)
{
    return value == none ? json_null() : json_count(value);
}

static json_t *trace_row(const struct trace_tally *tally, capture_id id)
{
    static const char *const kinds[CAPTURE_TRACE_KIND_COUNT] = {"loop", "function", "side", "stitch"};
    const struct catalog *catalog = &tally->profile->catalog;
    const struct capture_trace *trace = &catalog->traces.items[id];
    const struct trace_weights *weights = &tally->traces[id];
    capture_id root_start = trace->root_number ? trace->root_start : trace->start;
    uint32_t root = trace->root_number ? trace->root_number : trace->number;
    json_t *row = json_pack("{s:o, s:o, s:o, s:o, s:s}", "trace", json_count(trace->number), "parent",
                            count_or_null(trace->parent_number, 0), "exit",
                            trace->kind == CAPTURE_TRACE_SIDE
                                ? count_or_null(trace->parent_exit, CAPTURE_POSITION_UNKNOWN)
                                : json_null(),
                            "root", json_count(root), "kind", kinds[trace->kind]);
    row_set_location(row, tally->profile, trace->start);
    json_t *root_place = root_start ? json_object() : json_null();
    if (root_start)
        row_set_location(root_place, tally->profile, root_start);
    json_object_update_new(
        row,
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:s, s:o, s:o, s:b, s:o, s:o, s:o, s:o, s:o, s:[], s:[], s:[]}",
                  "samples", json_count(weights->all), "loop_samples", json_count(weights->in_loop),
                  "entry_samples", json_count(weights->in_entry), "exit_samples",
                  json_count(weights->leaving), "states", states_json(weights->states), "link_type",
                  trace->link_type, "link", count_or_null(trace->link_number, 0), "code_size",
                  json_count(trace->code_size), "has_loop", trace->loop_offset != 0, "pid",
                  json_count(catalog->processes.items[catalog->vms.items[trace->vm].process].pid), "vm",
                  json_count(trace->vm), "generation", json_count(trace->generation), "id", json_count(id),
                  "root_start", root_place, "functions", "lines", "exits"));
    return row;
}

static void attach_part(const struct trace_tally *tally, const struct trace_part *part)
{
    static const char *const lists[] = {"functions", "lines", "exits"};
    json_t *row = json_object();
    if (part->kind == PART_EXIT)
        json_object_set_new(row, "exit", count_or_null(part->exit, CAPTURE_POSITION_UNKNOWN));
    row_set_location(row, tally->profile, part->location);
    if (part->kind == PART_FUNCTION)
        json_object_del(row, "line");
    row_set_count(row, "samples", part->weight);
    json_array_append_new(json_object_get(tally->traces[part->trace].row, lists[part->kind]), row);
}

static json_t *group_into_families(json_t *rows)
{
    json_t *families = json_array();
    struct key_table index = {0};
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        uint64_t key =
            KEY_OF_NUMBERS(row_count(row, "vm"), row_count(row, "generation"), row_count(row, "root"));
        uint32_t *number = key_table_at(&index, key);
        if (!*number) {
            json_array_append_new(families, json_pack("{s:[]}", "traces"));
            *number = (uint32_t)json_array_size(families);
        }
        json_t *family = json_array_get(families, *number - 1);
        json_t *traces = json_object_get(family, "traces");
        row_add_count(family, "samples", row_count(row, "samples"));
        json_array_insert(
            traces, row_count(row, "trace") == row_count(row, "root") ? 0 : json_array_size(traces), row);
    }
    key_table_deinit(&index);
    sort_rows(families, "samples", NULL);
    return families;
}

static void order_by_family(json_t *rows)
{
    sort_rows(rows, "samples", NULL);
    json_t *families = group_into_families(rows);
    json_array_clear(rows);
    size_t i, k;
    json_t *family, *row;
    json_array_foreach (families, i, family) {
        json_array_foreach (json_object_get(family, "traces"), k, row) {
            row_set_count(row, "family", i + 1);
            row_set_count(row, "family_samples", row_count(family, "samples"));
            sort_rows(json_object_get(row, "functions"), "samples", NULL);
            sort_rows(json_object_get(row, "lines"), "samples", NULL);
            sort_rows(json_object_get(row, "exits"), "samples", NULL);
            json_array_append(rows, row);
        }
    }
    json_decref(families);
}

static uint64_t family_key(const struct capture_trace *trace)
{
    return KEY_OF_NUMBERS(trace->vm, trace->generation,
                          trace->root_number ? trace->root_number : trace->number);
}

/* A row takes kilobytes, and a large program has tens of thousands of traces. */
static void drop_light_families(struct trace_tally *tally, uint64_t least_weight)
{
    const struct catalog *catalog = &tally->profile->catalog;
    struct key_table index = {0};
    ARRAY(uint64_t) weights = {0};
    for (capture_id id = 1; id < catalog->traces.count; id++)
        *KEYED_ITEM(&index, weights, family_key(&catalog->traces.items[id])) += tally->traces[id].all;
    for (capture_id id = 1; id < catalog->traces.count; id++)
        if (*KEYED_ITEM(&index, weights, family_key(&catalog->traces.items[id])) < least_weight)
            tally->traces[id].all = 0;
    key_table_deinit(&index);
    free(weights.items);
}

json_t *trace_rows(struct profile *profile, uint64_t least_family_weight)
{
    const struct catalog *catalog = &profile->catalog;
    struct trace_tally tally = {.profile = profile,
                                .traces = allocate(catalog->traces.count, sizeof *tally.traces)};
    if (catalog->traces.count > 1)
        profile_each_sample(profile, count_sample, &tally);
    drop_light_families(&tally, least_family_weight);
    json_t *rows = json_array();
    for (capture_id id = 1; id < catalog->traces.count; id++) {
        if (tally.traces[id].all)
            json_array_append_new(rows, tally.traces[id].row = trace_row(&tally, id));
    }
    for (size_t i = 0; i < tally.parts.count; i++)
        if (tally.traces[tally.parts.items[i].trace].row)
            attach_part(&tally, &tally.parts.items[i]);
    order_by_family(rows);

    key_table_deinit(&tally.part_index);
    free(tally.parts.items);
    free(tally.traces);
    return rows;
}
