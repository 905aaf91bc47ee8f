/* A heap by the kinds of its objects. */
#include "cli/heap/views.h"
#include "cli/support/key_table.h"
#include "cli/terminal/message.h"

#include <string.h>

struct type_tally {
    const struct profile *profile;
    json_t *rows;
    struct key_table rows_by_function;
};

static void add_sample(void *context, const struct profile_sample *sample)
{
    struct type_tally *tally = context;
    const struct catalog *catalog = &tally->profile->catalog;
    capture_id function =
        catalog->locations.items[catalog->stacks.items[sample->record->stack].location].function;
    uint32_t *number = key_table_at(&tally->rows_by_function, function);
    if (!*number) {
        const char *label = catalog->functions.items[function].name;
        label += *label == '[';
        json_array_append_new(tally->rows, json_pack("{s:s%}", "name", label, strcspn(label, ":]")));
        *number = (uint32_t)json_array_size(tally->rows);
    }
    json_t *row = json_array_get(tally->rows, *number - 1);
    row_add_count(row, "bytes", sample->weight);
    row_add_count(row, "objects", sample->record->objects);
}

static json_t *compute(const struct report *report)
{
    if (report->profile->mode != CAPTURE_MODE_HEAP) {
        print_error("--by type needs a heap, and this capture is in %s mode: take one with 'ljprof heap'",
                    capture_mode_name(report->profile->mode));
        return NULL;
    }
    struct type_tally tally = {.profile = report->profile, .rows = json_array()};
    profile_each_sample(report->profile, add_sample, &tally);
    key_table_deinit(&tally.rows_by_function);
    sort_rows(tally.rows, "bytes", NULL);
    return tally.rows;
}

static void print(const struct report *report, const json_t *rows)
{
    struct table table = {0};
    table_columns(&table, ">Share|>Bytes|>Objects|>Each|Type");
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        uint64_t bytes = row_count(row, "bytes"), objects = row_count(row, "objects");
        share_cell(&table, report, bytes);
        amount_cell(&table, report, bytes);
        table_text(&table, objects ? format_count(objects).text : "");
        table_text(&table, objects ? format_bytes(bytes / objects).text : "");
        table_text(&table, row_text(row, "name"));
    }
    report_finish_table(report, &table, rows);
}

const struct report_view types_view = {compute, print};
