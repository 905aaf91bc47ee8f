/* The default report: one screen that says where the time went. */
#include "cli/profile/lookup.h"
#include "cli/report/view.h"
#include "cli/terminal/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_HEIGHT = 30,
    DEFAULT_WIDTH = 100,
    FRAME_LINES = 9, /* around the table's rows, with the shell's prompt */
    LEAST_ROWS = 5,
    MOST_ROWS = 25,
    MOST_FINDINGS = 3,
};

static json_t *compute(const struct report *report)
{
    return functions_view.compute(report);
}

static void print_subject(const struct report *report)
{
    const struct profile *profile = report->profile;
    const char *command = profile_command(profile);
    char *subject = profile->files.count > 1 ? format_text("%zu captures", profile->files.count)
                                             : copy_text(*command ? command : "An unknown program");
    char *shortened = text_shortened(subject, report->screen->width ? report->screen->width : DEFAULT_WIDTH);
    screen_print(report->screen, STYLE_BOLD, "%s", shortened);
    fputc('\n', report->screen->out);
    free(shortened);
    free(subject);
}

static void print_totals(const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct profile_totals *totals = &profile->totals;
    char *what = profile->mode != CAPTURE_MODE_ALLOC ? format_text("of %s", measure_name(profile))
                 : profile->selection.live           ? copy_text("still live at the end")
                                                     : copy_text("allocated");
    char *part =
        totals->weight == totals->unfiltered_weight
            ? copy_text("")
            : format_text(" (%s of all)", format_percent(totals->weight, totals->unfiltered_weight).text);
    screen_paragraph(report->screen, STYLE_PLAIN, 0, "%s %s%s: %s over %s",
                     format_amount(profile, totals->weight).text, what, part,
                     format_sample_count(profile).text,
                     format_seconds((double)profile_span(profile).length / 1e9).text);
    free(part);
    free(what);
}

void print_state_shares(const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct screen *screen = report->screen;
    uint64_t weights[GROUP_COUNT] = {0};
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++)
        weights[group_of_state(state)] += profile->totals.states[state];
    for (size_t column = 0;;) {
        enum state_group most = heaviest_group(weights);
        double percent = percent_of(weights[most], profile->totals.weight);
        size_t width = strlen(state_groups[most].words) + strlen(", 99% ");
        if (percent <= 0.5 || (screen->width && column + width > screen->width))
            break;
        fputs(column ? ", " : "", screen->out);
        screen_print(screen, state_groups[most].style, "%.0f%% %s", percent, state_groups[most].words);
        column += width;
        weights[most] = 0;
    }
    fputc('\n', screen->out);
}

static size_t print_mode_line(const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct profile_totals *totals = &profile->totals;
    if (profile->mode == CAPTURE_MODE_WALL)
        screen_paragraph(report->screen, STYLE_PLAIN, 0, "%s running (--on-cpu), %s waiting (--off-cpu)",
                         format_percent(totals->weight - totals->off_cpu, totals->weight).text,
                         format_percent(totals->off_cpu, totals->weight).text);
    else if (profile->mode == CAPTURE_MODE_ALLOC && !profile->selection.live)
        screen_paragraph(report->screen, STYLE_PLAIN, 0, "%s still live at the end (--live)",
                         format_bytes(totals->live).text);
    else
        return 0;
    return 1;
}

/* The hottest by self weight, then the Lua functions that hold most under them: the C frames at the root of
 * every stack say nothing. */
static json_t *choose_rows(const struct report *report, const json_t *rows, size_t count)
{
    const double least_percent = 0.5;
    json_t *chosen = json_array();
    json_t *callers = json_array();
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        bool is_hot = percent_of(row_count(row, "self"), report->profile->totals.weight) >= least_percent ||
                      (i < LEAST_ROWS && row_count(row, "self"));
        const char *kind = row_text(row, "kind");
        if (i < count && (is_hot || report->sort_by_total || report->limit))
            json_array_append(chosen, row);
        else if ((strcmp(kind, "lua") == 0 || strcmp(kind, "split") == 0) &&
                 percent_of(row_count(row, "total"), report->profile->totals.weight) >= least_percent)
            json_array_append(callers, row);
    }
    sort_rows(callers, "total", NULL);
    for (i = 0; i < json_array_size(callers) && json_array_size(chosen) < count; i++)
        json_array_append(chosen, json_array_get(callers, i));
    json_decref(callers);
    return chosen;
}

static void name_cell(struct table *table, const struct report *report, const json_t *row)
{
    const size_t other_columns = 42;
    const char *name = row_text(row, "name");
    const json_t *cause = json_object_get(row, "mostly_under");
    double percent = percent_of(row_count(cause, "samples"), row_count(row, "self"));
    char *caller = name_without_place(report->profile, row_text(cause, "name"));
    char *text = format_text("%s, %sunder %s", name, percent < 95 ? "mostly " : "", caller);
    free(caller);
    bool fits = !report->screen->width || strlen(text) + other_columns <= report->screen->width;
    table_text(table, percent > 50 && fits && strcmp(row_text(row, "kind"), "split") != 0 ? text : name);
    free(text);
}

void print_hottest(const struct report *report, const json_t *rows, size_t count)
{
    json_t *chosen = choose_rows(report, rows, count);
    struct table table = {0};
    table_columns(&table, ">Self");
    table_columns(&table, amount_title(report));
    table_columns(&table, ">Total|Ran as|Function");
    size_t i;
    json_t *row;
    json_array_foreach (chosen, i, row) {
        share_cell(&table, report, row_count(row, "self"));
        amount_cell(&table, report, row_count(row, "self"));
        share_cell(&table, report, row_count(row, "total"));
        /* The states are those of the self time, and would mislead where that is a tiny part of the total. */
        if (20 * row_count(row, "self") < row_count(row, "total") &&
            percent_of(row_count(row, "self"), report->profile->totals.weight) < 1)
            table_text(&table, "");
        else if (2 * row_count(row, "self_off_cpu") > row_count(row, "self"))
            table_cell(&table, STYLE_DIM, "waiting");
        else
            main_state_cell(&table, json_object_get(row, "self_states"));
        name_cell(&table, report, row);
    }
    table_finish(&table, report->screen);
    json_decref(chosen);
}

static size_t rows_that_fit(const struct report *report, size_t other_lines)
{
    size_t height = report->screen->height ? report->screen->height : DEFAULT_HEIGHT;
    if (report->limit)
        return report->limit;
    if (height < FRAME_LINES + other_lines + LEAST_ROWS)
        return LEAST_ROWS;
    size_t room = height - FRAME_LINES - other_lines;
    return room < MOST_ROWS ? room : MOST_ROWS;
}

/* Returns the text, so that the table can leave room for it. */
static char *findings_text(struct report report)
{
    struct screen screen = *report.screen;
    char *text = NULL;
    size_t size;
    json_t *findings = findings_view.compute(&report);
    if (json_array_size(findings) && (screen.out = open_memstream(&text, &size))) {
        report.screen = &screen;
        report.limit = screen.height && screen.height < DEFAULT_HEIGHT ? MOST_FINDINGS - 1 : MOST_FINDINGS;
        fputc('\n', screen.out);
        screen_print(&screen, STYLE_BOLD, "Findings");
        if (json_array_size(findings) > report.limit)
            screen_print(&screen, STYLE_DIM, " (--findings shows all %zu)", json_array_size(findings));
        fputc('\n', screen.out);
        findings_view.print(&report, findings);
        fclose(screen.out);
    }
    json_decref(findings);
    return text ? text : copy_text("");
}

void print_summary(const struct report *report, const json_t *rows)
{
    const struct screen *screen = report->screen;
    print_subject(report);
    print_totals(report);
    if (!report->profile->totals.coroutines) /* they would only tell what the coroutines yield through */
        print_state_shares(report);
    size_t other_lines = print_mode_line(report);
    fputc('\n', screen->out);
    if (report->profile->totals.coroutines)
        other_lines += print_main_waits(report);
    char *findings = findings_text(*report);
    other_lines += count_lines(findings);
    print_hottest(report, rows, rows_that_fit(report, other_lines));
    fputs(findings, screen->out);
    free(findings);
}

static void print(const struct report *report, const json_t *rows)
{
    const struct screen *screen = report->screen;
    print_summary(report, rows);
    fputc('\n', screen->out);
    screen_paragraph(screen, STYLE_DIM, 0, "Self is spent in a function itself; Total adds what it calls.");
    screen_paragraph(screen, STYLE_DIM, 0,
                     "More: ljprof report --functions, --lines, --tree, --traces; ljprof view");
}

const struct report_view summary_view = {compute, print};
