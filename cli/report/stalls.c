/* The longest stretches of work, or a zone's slowest instances: by cause, and then one by one. */
#include "cli/report/stall_rows.h"
#include "cli/report/view.h"
#include "cli/terminal/message.h"

enum {
    DEFAULT_ROWS = 10,
    MOST_GROUPS = 10,
    MOST_FRAMES = 6,
};

static json_t *compute(const struct report *report)
{
    struct profile *profile = report->profile;
    if (!profile_has_stalls(profile)) {
        print_error("--stalls needs times, and this capture's mode is %s: record with --mode cpu or wall",
                    capture_mode_name(profile->mode));
        return NULL;
    }
    struct stalls stalls;
    (profile->selection.zones.count ? stalls_init_zones : stalls_init_stretches)(&stalls, profile, true);
    json_t *rows = NULL;
    if (stalls.of_zones && !stalls.all.count && profile->totals.weight) {
        print_error("no instance of that zone was timed: record with --zone-times, or leave --zone out");
    } else {
        rows = json_array();
        json_t *groups = stall_group_rows(&stalls);
        for (size_t i = 0; i < stalls.selected.count; i++)
            json_array_append_new(rows, stall_row(&stalls, stalls.selected.items[i], groups));
        json_decref(groups);
    }
    stalls_deinit(&stalls);
    return rows;
}

/* The groups that stand out, in their order. */
static json_t *groups_in(const json_t *rows)
{
    json_t *groups = json_array();
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        json_t *group = json_object_get(row, "group");
        if (!row_flag(row, "stands_out"))
            continue;
        while (json_array_size(groups) < row_count(group, "number"))
            json_array_append_new(groups, json_null());
        json_array_set(groups, row_count(group, "number") - 1, group);
    }
    return groups;
}

static void print_groups(const struct report *report, const json_t *rows, const char *noun)
{
    const struct screen *screen = report->screen;
    const json_t *longest = json_object_get(json_array_get(rows, 0), "group");
    json_t *groups = groups_in(rows);
    if (!json_array_size(groups))
        screen_paragraph(screen, STYLE_PLAIN, 0,
                         "No %s stands out. The usual one takes %s (the median of %s).", noun,
                         row_text(longest, "usual"), format_count(row_count(longest, "out_of")).text);
    for (size_t i = 0; i < json_array_size(groups) && i < MOST_GROUPS; i++) {
        const json_t *group = json_array_get(groups, i);
        uint64_t count = row_count(group, "count");
        screen_paragraph(screen, STYLE_BOLD, 4, "%s%s, %s, %s",
                         count == 1 ? "Once" : format_count(count).text, count == 1 ? "" : " times",
                         row_text(group, "lengths"), row_text(group, "cause"));
        screen_paragraph(screen, STYLE_PLAIN, 4, "    %s in all.%s The usual %s takes %s (the median of %s).",
                         format_seconds(row_real(group, "total_seconds")).text, row_text(group, "caveat"),
                         noun, row_text(group, "usual"), format_count(row_count(group, "out_of")).text);
    }
    if (json_array_size(groups) > MOST_GROUPS)
        screen_paragraph(screen, STYLE_DIM, 0, "... and %zu more causes",
                         json_array_size(groups) - MOST_GROUPS);
    json_decref(groups);
}

static const char *label_at(const json_t *stack, size_t index)
{
    return json_string_value(json_array_get(stack, index));
}

static bool is_lua(const char *label)
{
    return label[name_length(label)];
}

/* The innermost Lua functions, and what the last of them calls. The groups above give the places. */
static char *stack_in_words(const json_t *stack)
{
    size_t count = json_array_size(stack), last_lua = count;
    for (size_t i = 0; i < count; i++)
        last_lua = is_lua(label_at(stack, i)) ? i : last_lua;
    char *text = copy_text("");
    for (size_t i = count, named = 0; i-- > 0 && named <= MOST_FRAMES;) {
        const char *label = label_at(stack, i);
        if (last_lua < count && !is_lua(label) && i != last_lua + 1 && i != count - 1)
            continue;
        label = named++ < MOST_FRAMES ? label : "...";
        char *after = text;
        text = format_text("%.*s%s%s", name_length(label), label, *after ? " > " : "", after);
        free(after);
    }
    return text;
}

static void seconds_cell(struct table *table, double seconds)
{
    table_text(table, seconds > 0 ? format_seconds(seconds).text : "");
}

static void print(const struct report *whole_report, const json_t *rows)
{
    struct report report = *whole_report;
    report.limit = report.limit ? report.limit : DEFAULT_ROWS;
    if (!json_array_size(rows)) {
        screen_paragraph(report.screen, STYLE_PLAIN, 0, "No stall is left by these filters.");
        return;
    }
    print_groups(&report, rows, report.profile->selection.zones.count ? "instance" : "stretch of work");
    fputc('\n', report.screen->out);

    struct table table = {0};
    table_columns(&table, ">Start|>Length|>On CPU|>Blocked|Thread|~Mostly in");
    bool is_guessed = false;
    for (size_t i = 0; i < report_row_count(&report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        table_cell(&table, STYLE_PLAIN, "%.3f s", row_real(row, "start"));
        table_cell(&table, row_flag(row, "stands_out") ? STYLE_YELLOW : STYLE_PLAIN, "%s",
                   format_seconds(row_real(row, "seconds")).text);
        seconds_cell(&table, row_real(row, "cpu_seconds"));
        seconds_cell(&table, row_real(row, "blocked_seconds"));
        table_cell(&table, STYLE_PLAIN, "%s %llu", row_text(row, "thread"),
                   (unsigned long long)row_count(row, "tid"));
        char *stack = stack_in_words(json_object_get(row, "stack"));
        table_text(&table, stack);
        free(stack);
        is_guessed |= row_flag(row, "guessed");
    }
    report_finish_table(&report, &table, rows);
    const json_t *longest = json_array_get(rows, 0);
    fputc('\n', report.screen->out);
    if (is_guessed)
        screen_paragraph(
            report.screen, STYLE_PLAIN, 0,
            "This capture does not say when a thread waited, so every gap between samples counts as "
            "a wait. On a busy machine that cuts stalls short.");
    screen_paragraph(report.screen, STYLE_DIM, 0,
                     "The longest in full: ljprof report --tree --thread %llu --from %.4f --to %.4f",
                     (unsigned long long)row_count(longest, "tid"), row_real(longest, "start"),
                     row_real(longest, "start") + row_real(longest, "seconds") + 0.0001);
}

const struct report_view stalls_view = {compute, print};
