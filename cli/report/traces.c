/* Time by trace, with side and stitched traces under their root. */
#include "cli/report/trace_rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FUNCTIONS = 4,
    MOST_LINES = 4,
    MOST_EXITS = 2,
};

static json_t *compute(const struct report *report)
{
    return trace_rows(report->profile, 0);
}

/* "parse 75% (lines 12, 14)": the hottest lines first. */
static void describe_function(FILE *out, const json_t *trace, const json_t *function)
{
    const char *label = row_text(function, "function");
    bool same_file = strcmp(row_text(function, "file"), row_text(trace, "file")) == 0;
    fprintf(out, "%.*s %.0f%%", name_length(label), label,
            percent_of(row_count(function, "samples"), row_count(trace, "samples")));
    size_t i, shown = 0;
    json_t *line;
    json_array_foreach (json_object_get(trace, "lines"), i, line) {
        if (shown == MOST_LINES || !row_count(line, "line") || strcmp(row_text(line, "function"), label) != 0)
            continue;
        if (!shown++)
            fprintf(out, " (%s%s", same_file ? "line " : row_text(line, "file"), same_file ? "" : ":");
        fprintf(out, "%s%" PRIu64, shown > 1 ? ", " : "", row_count(line, "line"));
    }
    fputs(shown ? ")" : "", out);
}

static void describe_exits(FILE *out, const json_t *trace)
{
    const json_t *exits = json_object_get(trace, "exits");
    for (size_t i = 0; i < json_array_size(exits) && i < MOST_EXITS; i++) {
        const json_t *exit = json_array_get(exits, i);
        double percent = percent_of(row_count(exit, "samples"), row_count(trace, "samples"));
        if (percent < 1 || !json_is_integer(json_object_get(exit, "exit")))
            continue;
        fprintf(out, "%sleaving by exit %" PRIu64 ": %.0f%% (line %" PRIu64 ")", ftell(out) ? "; " : "",
                row_count(exit, "exit"), percent, row_count(exit, "line"));
    }
}

static void add_coverage(struct table *table, const json_t *trace)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    const json_t *functions = json_object_get(trace, "functions");
    for (size_t i = 0; i < json_array_size(functions) && i < MOST_FUNCTIONS; i++) {
        fputs(i ? ", " : "", out);
        describe_function(out, trace, json_array_get(functions, i));
    }
    if (json_array_size(functions) > MOST_FUNCTIONS)
        fprintf(out, ", %zu more", json_array_size(functions) - MOST_FUNCTIONS);
    describe_exits(out, trace);
    fclose(out);
    table_note(table, 2, text);
    free(text);
}

static void name_cell(struct table *table, const json_t *row)
{
    uint64_t number = row_count(row, "trace");
    uint64_t parent = row_count(row, "parent");
    if (json_is_integer(json_object_get(row, "exit")))
        table_cell(table, STYLE_PLAIN, "#%" PRIu64 " (%" PRIu64 "/%" PRIu64 ")", number, parent,
                   row_count(row, "exit"));
    else if (parent)
        table_cell(table, STYLE_PLAIN, "#%" PRIu64 " (%" PRIu64 "/%s)", number, parent,
                   strcmp(row_text(row, "kind"), "stitch") == 0 ? "stitch" : "?");
    else
        table_cell(table, STYLE_BOLD, "#%" PRIu64, number);
}

static void link_cell(struct table *table, const json_t *row)
{
    if (strcmp(row_text(row, "link_type"), "root") == 0)
        table_cell(table, STYLE_PLAIN, "#%" PRIu64, row_count(row, "link"));
    else
        table_text(table, row_text(row, "link_type"));
}

static void part_cell(struct table *table, const json_t *row, const char *key, bool is_shown)
{
    if (is_shown)
        table_cell(table, STYLE_PLAIN, "%.0f%%", percent_of(row_count(row, key), row_count(row, "samples")));
    else
        table_text(table, "");
}

/* Which of pid, VM and generation it takes to tell the traces of one number apart. */
static bool varies(const json_t *rows, const char *key, const char *within)
{
    struct key_table firsts = {0};
    bool found = false;
    for (size_t i = 0; i < json_array_size(rows) && !found; i++) {
        const json_t *row = json_array_get(rows, i);
        uint32_t *first = key_table_at(&firsts, within ? row_count(row, within) : 0);
        *first = *first ? *first : (uint32_t)i + 1;
        found = row_count(json_array_get(rows, *first - 1), key) != row_count(row, key);
    }
    key_table_deinit(&firsts);
    return found;
}

static const char *const owner_keys[] = {"pid", "vm", "generation"};

static void owner_cells(struct table *table, const json_t *row, const bool *is_shown)
{
    for (size_t i = 0; i < COUNT_OF(owner_keys); i++) {
        if (is_shown[i])
            table_cell(table, STYLE_PLAIN, "%" PRIu64, row_count(row, owner_keys[i]));
        else
            table_text(table, "");
    }
}

static void place_cell(struct table *table, const json_t *place)
{
    if (*row_text(place, "file"))
        table_cell(table, STYLE_PLAIN, "%s:%" PRIu64, row_text(place, "file"), row_count(place, "line"));
    else
        table_text(table, "");
}

static void add_unsampled_root(struct table *table, const struct report *report, const json_t *member,
                               const bool *owners)
{
    share_cell(table, report, row_count(member, "family_samples"));
    share_cell(table, report, 0);
    table_cell(table, STYLE_BOLD, "#%" PRIu64, row_count(member, "root"));
    place_cell(table, json_object_get(member, "root_start"));
    for (int column = 0; column < 5; column++)
        table_text(table, "");
    owner_cells(table, member, owners);
}

static void add_trace(struct table *table, const struct report *report, const json_t *row, const bool *owners)
{
    if (row_count(row, "trace") == row_count(row, "root"))
        share_cell(table, report, row_count(row, "family_samples"));
    else
        table_text(table, "");
    share_cell(table, report, row_count(row, "samples"));
    name_cell(table, row);
    place_cell(table, row);
    table_text(table, row_text(row, "kind"));
    link_cell(table, row);
    table_text(table, format_bytes(row_count(row, "code_size")).text);
    part_cell(table, row, "loop_samples", row_flag(row, "has_loop"));
    part_cell(table, row, "exit_samples", 200 * row_count(row, "exit_samples") > row_count(row, "samples"));
    owner_cells(table, row, owners);
    if (percent_of(row_count(row, "samples"), report->profile->totals.weight) >= report->least_percent)
        add_coverage(table, row);
}

static void print(const struct report *report, const json_t *rows)
{
    if (!json_array_size(rows)) {
        bool has_stacks = report->profile->header->stacks != STACKS_NONE;
        screen_paragraph(report->screen, STYLE_PLAIN, 0, "No sample is in a trace: %s.",
                         has_stacks ? "'ljprof report --aborts' says what stayed interpreted, and why"
                                    : "--stacks none counts only states, and --stacks leaf adds traces");
        return;
    }
    const bool owners[] = {varies(rows, "pid", NULL), varies(rows, "vm", "pid"),
                           varies(rows, "generation", "vm")};
    struct table table = {0};
    table_columns(
        &table, ">Family|>Share|Trace|Starts at|?Kind|?Link|?>Code|?>In loop|?>Exiting|>PID|>VM|>Generation");
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        bool starts_family =
            !i || row_count(row, "family") != row_count(json_array_get(rows, i - 1), "family");
        if (starts_family && row_count(row, "trace") != row_count(row, "root"))
            add_unsampled_root(&table, report, row, owners);
        add_trace(&table, report, row, owners);
    }
    report_finish_table(report, &table, rows);
}

const struct report_view traces_view = {compute, print};
