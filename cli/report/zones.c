/* Weight by zone, and how long the instances of each took. */
#include "cli/report/call_tree.h"
#include "cli/report/zone_timings.h"

#include <stdlib.h>

struct zone_tally {
    uint64_t self, total;
    bool is_used;
};

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct zone_tally *zones = context;
    zones[sample->record->zone].self += sample->weight;
}

static json_t *zone_row(const struct catalog *catalog, capture_id id, const struct zone_tally *zone,
                        json_t *timing)
{
    const struct capture_zone *facts = &catalog->zones.items[id];
    json_t *row = json_pack("{s:s, s:s?, s:o, s:o, s:o}", "name", facts->name, "parent",
                            facts->parent ? catalog->zones.items[facts->parent].name : NULL, "depth",
                            json_count(catalog->zone_depths.items[id] - 1U), "samples",
                            json_count(zone->total), "self", json_count(zone->self));
    json_object_update(row, timing);
    return row;
}

static json_t *compute(const struct report *report)
{
    const struct catalog *catalog = &report->profile->catalog;
    size_t count = catalog->zones.count;
    struct zone_tally *zones = allocate(count, sizeof *zones);
    profile_each_sample(report->profile, count_sample, zones);
    json_t *timings = zone_timings(report->profile);

    /* Add 1 to each zone's weight, so that one that was timed but never sampled is listed too. */
    struct profile_node *nodes = allocate(count, sizeof *nodes);
    uint64_t *ranks = allocate(count, sizeof *ranks);
    for (size_t id = count; id-- > 1;) {
        capture_id parent = nodes[id].parent = catalog->zones.items[id].parent;
        zones[id].total += zones[id].self;
        zones[parent].total += zones[id].total;
        zones[id].is_used |= zones[id].total || row_count(json_array_get(timings, id), "count");
        zones[parent].is_used |= zones[id].is_used;
        ranks[id] = zones[id].is_used ? zones[id].total + 1 : 0;
    }
    json_t *rows = json_array();
    node_list order = order_tree(nodes, ranks, count, 0);
    for (size_t i = 0; i < order.count; i++) {
        capture_id id = order.items[i].node;
        json_array_append_new(rows, zone_row(catalog, id, &zones[id], json_array_get(timings, id)));
    }

    json_decref(timings);
    free(order.items);
    free(ranks);
    free(nodes);
    free(zones);
    return rows;
}

static void duration_cell(struct table *table, const json_t *row, const char *key)
{
    table_text(table, row_count(row, "count") ? format_seconds(row_real(row, key) / 1e3).text : "");
}

static void print(const struct report *report, const json_t *rows)
{
    struct table table = {0};
    table_columns(&table, ">Total");
    table_columns(&table, amount_title(report));
    table_columns(&table, ">Self|>Count|>Median|>99th|>Maximum|Zone");
    bool timed = false;
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, report, row_count(row, "samples"));
        amount_cell(&table, report, row_count(row, "samples"));
        share_cell(&table, report, row_count(row, "self"));
        table_text(&table, row_count(row, "count") ? format_count(row_count(row, "count")).text : "");
        duration_cell(&table, row, "median_ms");
        duration_cell(&table, row, "p99_ms");
        duration_cell(&table, row, "max_ms");
        tree_name_cell(&table, report, row);
        timed |= row_count(row, "count") != 0;
    }
    report_finish_table(report, &table, rows);
    if (!json_array_size(rows))
        screen_paragraph(report->screen, STYLE_PLAIN, 0,
                         "No sample is inside a zone. A program names what it is doing with "
                         "require(\"ljprof\").zone(NAME, fn), or with jit.zone.");
    else if (!timed)
        screen_paragraph(report->screen, STYLE_DIM, 0, "For counts and durations, record with --zone-times.");
}

const struct report_view zones_view = {compute, print};
