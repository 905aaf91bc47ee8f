#include "cli/report/view.h"

#include <stdlib.h>

size_t report_row_count(const struct report *report, const json_t *rows)
{
    size_t count = json_array_size(rows);
    return report->limit && report->limit < count ? report->limit : count;
}

void report_finish_table(const struct report *report, struct table *table, const json_t *rows)
{
    table_finish(table, report->screen);
    size_t left_out = json_array_size(rows) - report_row_count(report, rows);
    if (left_out)
        screen_paragraph(report->screen, STYLE_DIM, 0, "... and %s more", format_count(left_out).text);
}

void share_cell(struct table *table, const struct report *report, uint64_t weight)
{
    table_cell(table, weight ? STYLE_PLAIN : STYLE_DIM, "%s",
               weight ? format_percent(weight, report->profile->totals.weight).text : "-");
}

void amount_cell(struct table *table, const struct report *report, uint64_t weight)
{
    table_cell(table, weight ? STYLE_PLAIN : STYLE_DIM, "%s",
               weight ? format_amount(report->profile, weight).text : "-");
}

const char *amount_title(const struct report *report)
{
    return mode_is_in_bytes(report->profile->mode) ? ">Bytes" : ">Time";
}

/* Returns their sum. */
static uint64_t weigh_groups(const json_t *states, uint64_t weights[GROUP_COUNT])
{
    uint64_t sum = 0;
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++) {
        uint64_t weight = row_count(states, vm_state_name(state));
        weights[group_of_state(state)] += weight;
        sum += weight;
    }
    return sum;
}

void main_state_cell(struct table *table, const json_t *states)
{
    uint64_t weights[GROUP_COUNT] = {0};
    uint64_t sum = weigh_groups(states, weights);
    enum state_group most = heaviest_group(weights);
    const struct state_group_look *look = &state_groups[most];
    double percent = percent_of(weights[most], sum);
    if (!sum)
        table_text(table, "");
    else if (percent >= 95)
        table_cell(table, look->style, "%s", look->words);
    else
        table_cell(table, look->style, "%s %.0f%%", look->words, percent);
}

void state_group_columns(struct table *table)
{
    for (enum state_group group = 0; group < GROUP_COUNT; group++) {
        char *title = format_text(">%s", state_groups[group].title);
        table_columns(table, title);
        free(title);
    }
}

void state_group_cells(struct table *table, const json_t *states)
{
    uint64_t weights[GROUP_COUNT] = {0};
    uint64_t sum = weigh_groups(states, weights);
    for (enum state_group group = 0; group < GROUP_COUNT; group++) {
        double percent = percent_of(weights[group], sum);
        if (percent > 0.5)
            table_cell(table, state_groups[group].style, "%.0f%%", percent);
        else
            table_text(table, "");
    }
}
