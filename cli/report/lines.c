/* Weight by the line of the innermost Lua frame. */
#include "cli/report/view.h"

#include <inttypes.h>
#include <stdlib.h>

struct line_weights {
    capture_id location;
    uint64_t weight, states[VM_STATE_COUNT];
};

struct line_tally {
    const struct profile *profile;
    ARRAY(struct line_weights) lines;
    struct key_table index;
    uint32_t *line_numbers; /* by location: its item of `lines` plus one */
};

static uint32_t find_line(struct line_tally *tally, capture_id id)
{
    const struct catalog *catalog = &tally->profile->catalog;
    const struct capture_location *location = &catalog->locations.items[id];
    /* Without line numbers, the function is the finest place there is. */
    uint64_t key = location->line
                       ? key_of_text(catalog->functions.items[location->function].file, location->line)
                       : location->function;
    struct line_weights *line = KEYED_ITEM(&tally->index, tally->lines, key);
    line->location = id;
    return (uint32_t)(line - tally->lines.items);
}

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct line_tally *tally = context;
    if (!sample->lua_location)
        return;
    uint32_t *number = &tally->line_numbers[sample->lua_location];
    if (!*number)
        *number = find_line(tally, sample->lua_location) + 1;
    struct line_weights *line = &tally->lines.items[*number - 1];
    line->weight += sample->weight;
    line->states[sample->record->state] += sample->weight;
}

static json_t *compute(const struct report *report)
{
    struct line_tally tally = {.profile = report->profile,
                               .line_numbers =
                                   allocate(report->profile->catalog.locations.count, sizeof(uint32_t))};
    profile_each_sample(report->profile, count_sample, &tally);
    json_t *rows = json_array();
    for (size_t i = 0; i < tally.lines.count; i++) {
        json_t *row = json_object();
        row_set_location(row, report->profile, tally.lines.items[i].location);
        row_set_count(row, "samples", tally.lines.items[i].weight);
        json_object_set_new(row, "states", states_json(tally.lines.items[i].states));
        json_array_append_new(rows, row);
    }
    sort_rows(rows, "samples", NULL);
    key_table_deinit(&tally.index);
    free(tally.lines.items);
    free(tally.line_numbers);
    return rows;
}

static void print(const struct report *report, const json_t *rows)
{
    if (!json_array_size(rows))
        screen_paragraph(report->screen, STYLE_PLAIN, 0, "No sample has a Lua frame%s.",
                         report->profile->header->stacks == STACKS_NONE
                             ? ": --stacks none counts only states, and --stacks leaf adds lines"
                             : "");
    struct table table = {0};
    table_columns(&table, ">Share");
    table_columns(&table, amount_title(report));
    table_columns(&table, "Ran as|Line|Function");
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, report, row_count(row, "samples"));
        amount_cell(&table, report, row_count(row, "samples"));
        main_state_cell(&table, json_object_get(row, "states"));
        if (row_count(row, "line"))
            table_cell(&table, STYLE_PLAIN, "%s:%" PRIu64, row_text(row, "file"), row_count(row, "line"));
        else
            table_cell(&table, STYLE_PLAIN, "%s:?", row_text(row, "file"));
        table_cell(&table, STYLE_PLAIN, "%.*s", name_length(row_text(row, "function")),
                   row_text(row, "function"));
    }
    report_finish_table(report, &table, rows);
}

const struct report_view lines_view = {compute, print};
