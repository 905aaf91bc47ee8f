/* The loops and functions that stayed interpreted, and why. */
#include "cli/report/abort_rows.h"
#include "cli/report/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void set_flag(json_t *row, const char *key, bool value)
{
    json_object_set_new(row, key, json_boolean(value));
}

static json_t *stop_json(const struct profile *profile, capture_id location)
{
    if (!location)
        return json_null();
    json_t *stop = json_object();
    row_set_location(stop, profile, location);
    return stop;
}

static json_t *row_json(const struct profile *profile, const struct abort_row *abort)
{
    json_t *row = json_object();
    row_set_location(row, profile, abort->start);
    json_object_set_new(row, "kind",
                        json_string(abort->flags & CAPTURE_ABORT_FUNCTION ? "function" : "loop"));
    json_object_set_new(row, "reason", json_string(abort->reason));
    row_set_count(row, "samples", abort->weight);
    set_flag(row, "blacklisted", abort->flags & CAPTURE_ABORT_BLACKLISTED);
    set_flag(row, "jit_off", abort->flags & CAPTURE_ABORT_JIT_OFF);
    set_flag(row, "partly_compiled", abort->flags & CAPTURE_ABORT_COMPILED);
    set_flag(row, "stitched", abort->stitched_at);
    set_flag(row, "inferred", abort->flags & CAPTURE_ABORT_INFERRED);
    set_flag(row, "missed", abort->reason_is_missed);
    json_object_set_new(row, "stop", stop_json(profile, abort->stop));
    json_object_set_new(row, "aborts", abort->abort_count ? json_count(abort->abort_count) : json_null());
    bool has_exit = abort->parent_number && abort->parent_exit != CAPTURE_POSITION_UNKNOWN;
    json_object_set_new(row, "parent", abort->parent_number ? json_count(abort->parent_number) : json_null());
    json_object_set_new(row, "exit", has_exit ? json_count(abort->parent_exit) : json_null());
    return row;
}

static json_t *compute(const struct report *report)
{
    struct abort_rows aborts;
    abort_rows_init(&aborts, report->profile);
    json_t *rows = json_array();
    for (size_t i = 0; i < aborts.rows.count; i++)
        json_array_append_new(rows, row_json(report->profile, &aborts.rows.items[i]));
    abort_rows_deinit(&aborts);
    return rows;
}

static const char *status_of(const json_t *row)
{
    if (row_flag(row, "jit_off"))
        return "JIT off";
    if (row_flag(row, "blacklisted"))
        return "blacklisted";
    if (row_flag(row, "stitched"))
        return "stitched";
    return row_flag(row, "partly_compiled") ? "side path" : "retrying";
}

/* The file is left out where it is the row's own. */
static void reason_cell(struct table *table, const json_t *row)
{
    const json_t *stop = json_object_get(row, "stop");
    const char *reason = reason_in_words(row_text(row, "reason"));
    char *where = NULL;
    if (row_count(stop, "line") && strcmp(row_text(stop, "file"), row_text(row, "file")) != 0)
        where = format_text(" at %s:%" PRIu64, row_text(stop, "file"), row_count(stop, "line"));
    else if (row_count(stop, "line"))
        where = format_text(" at line %" PRIu64, row_count(stop, "line"));
    table_cell(table, row_flag(row, "missed") ? STYLE_DIM : STYLE_PLAIN, "%s%s%s", reason, where ? where : "",
               row_flag(row, "inferred") ? " (inferred)" : "");
    free(where);
}

static void add_row(struct table *table, const struct report *report, const json_t *row)
{
    const char *function = row_text(row, "function");
    share_cell(table, report, row_count(row, "samples"));
    amount_cell(table, report, row_count(row, "samples"));
    table_cell(table, STYLE_PLAIN, "%s:%" PRIu64, row_text(row, "file"), row_count(row, "line"));
    table_cell(table, STYLE_PLAIN, "%s%.*s", strcmp(row_text(row, "kind"), "loop") ? "" : "loop in ",
               name_length(function), function);
    table_text(table, status_of(row));
    table_text(table, row_count(row, "aborts") ? format_count(row_count(row, "aborts")).text : "");
    reason_cell(table, row);
}

static void print_nothing(const struct report *report)
{
    bool has_stacks = report->profile->header->stacks != STACKS_NONE;
    screen_paragraph(report->screen, STYLE_PLAIN, 0, "%s",
                     has_stacks
                         ? "No loop or function that LuaJIT failed to compile was sampled."
                         : "This capture has no stacks, so it cannot tell: record without --stacks none.");
}

static void print(const struct report *report, const json_t *rows)
{
    if (!json_array_size(rows)) {
        print_nothing(report);
        return;
    }
    struct table table = {0};
    table_columns(&table, ">Share");
    table_columns(&table, amount_title(report));
    table_columns(&table, "Line|What|Status|>Aborts|~Reason");
    bool is_unsure = false;
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        add_row(&table, report, row);
        is_unsure |= row_flag(row, "missed") || strchr(row_text(row, "reason"), '?') ||
                     (row_flag(row, "inferred") && !row_flag(row, "stitched"));
    }
    report_finish_table(report, &table, rows);
    if (is_unsure && !report->profile->header->jit_events) {
        fputc('\n', report->screen->out);
        screen_paragraph(report->screen, STYLE_DIM, 0,
                         "For exact reasons and places, record with --jit-events.");
    }
}

const struct report_view aborts_view = {compute, print};
