/* The call tree, from the roots down. */
#include "cli/profile/functions.h"
#include "cli/report/call_tree.h"

#include <stdlib.h>

static json_t *compute(const struct report *report)
{
    const struct profile *profile = report->profile;
    uint64_t *totals = weigh_nodes(profile);
    json_t *rows = tree_rows(profile, profile->nodes.items, totals, profile->nodes.count,
                             (double)profile->totals.weight * report->least_percent / 100);
    free(totals);
    return rows;
}

static void print(const struct report *report, const json_t *rows)
{
    struct table table = {0};
    table_columns(&table, ">Total");
    table_columns(&table, amount_title(report));
    table_columns(&table, report->profile->mode == CAPTURE_MODE_HEAP ? ">Self|Path" : ">Self|Function");
    uint64_t shown = 0;
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, report, row_count(row, "total"));
        amount_cell(&table, report, row_count(row, "total"));
        share_cell(&table, report, row_count(row, "self"));
        tree_name_cell(&table, report, row);
        shown += row_count(row, "self");
    }
    report_finish_table(report, &table, rows);
    uint64_t whole = report->profile->totals.weight;
    if (shown < whole && report_row_count(report, rows) == json_array_size(rows))
        screen_paragraph(report->screen, STYLE_DIM, 0,
                         "%s is in branches under %g%%: --min-percent 0 shows them.",
                         format_percent(whole - shown, whole).text, report->least_percent);
}

const struct report_view tree_view = {compute, print};
