#include "cli/commands/commands.h"
#include "cli/diff/comparison.h"
#include "cli/export/formats.h"
#include "cli/export/output_file.h"
#include "cli/heap/growth.h"
#include "cli/report/view.h"
#include "cli/terminal/message.h"

#include <string.h>

enum {
    DEFAULT_ROWS = 20
};

static const struct option_spec diff_options[] = {
    {.name = "shares", .help = "Compare shares, not amounts: for runs of different lengths"},
    {.name = "fail-above",
     .type = OPTION_NUMBER,
     .value_name = "PERCENT",
     .maximum = 1e6,
     .help = "End with status 1 if the whole or any function grew, beyond noise, by more than this part of "
             "the old total"},
    {.name = "output",
     .letter = 'o',
     .type = OPTION_FILE,
     .value_name = "FILE.svg",
     .help = "Write a differential flame graph too"},
    {.name = "json", .help = "Print the table as JSON"},
    LIMIT_OPTION("Print at most this many rows; the table has 20 unless told"),
    {0},
};

static struct change whole_change(const struct comparison *comparison)
{
    return change_between(comparison, comparison->before.profile->totals.weight,
                          comparison->after.profile->totals.weight);
}

static void change_cell(struct table *table, const json_t *change)
{
    double percent = row_real(change, "change_percent");
    if (!row_count(change, "old") && !row_count(change, "new"))
        table_cell(table, STYLE_DIM, "-");
    else if (row_flag(change, "noise"))
        table_cell(table, STYLE_DIM, "~%+.1f%%", percent);
    else
        table_cell(table, percent > 0 ? STYLE_RED : STYLE_GREEN, "%+.1f%%", percent);
}

static void compared_cell(struct table *table, const struct comparison *comparison, double amount)
{
    table_text(table, amount > 0 ? format_compared(comparison, amount).text : "-");
}

/* The C frames at the root of every stack only repeat the change of the whole. */
static json_t *telling_rows(const json_t *rows)
{
    json_t *telling = json_array();
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        const json_t *self = json_object_get(row, "self");
        if (row_count(self, "old") || row_count(self, "new") || strcmp(row_text(row, "kind"), "native") != 0)
            json_array_append(telling, row);
    }
    return telling;
}

static void add_row(struct table *table, const struct comparison *comparison, const json_t *row)
{
    const json_t *self = json_object_get(row, "self");
    const json_t *total = json_object_get(row, "total");
    change_cell(table, self);
    compared_cell(table, comparison, row_real(self, "old"));
    compared_cell(table, comparison, row_real(self, "new"));
    change_cell(table, total);
    const char *remark = row_flag(self, "noise") && row_flag(total, "noise") ? "noise"
                         : !row_count(total, "old")                          ? "new"
                         : !row_count(total, "new")                          ? "gone"
                                                                             : "";
    table_cell(table, STYLE_DIM, "%s", remark);
    table_text(table, row_text(row, "name"));
}

static void print_table(const struct comparison *comparison, const json_t *all_rows,
                        const struct arguments *arguments)
{
    struct screen screen;
    screen_open(&screen);
    size_t limit = (size_t)option_number(arguments, "limit");
    struct report report = {.screen = &screen, .limit = limit ? limit : DEFAULT_ROWS};
    const struct profile *before = comparison->before.profile;
    const struct profile *after = comparison->after.profile;
    struct change whole = whole_change(comparison);
    if (option_given(arguments, "shares"))
        screen_paragraph(&screen, STYLE_BOLD, 0, "Shares of %s: the new %s are scaled to the old %s",
                         measure_name(before), format_amount(after, after->totals.weight).text,
                         format_amount(before, before->totals.weight).text);
    else
        screen_paragraph(&screen, STYLE_BOLD, 0, "From %s to %s of %s: %+.1f%%%s",
                         format_amount(before, before->totals.weight).text,
                         format_amount(after, after->totals.weight).text, measure_name(before), whole.percent,
                         whole.is_noise ? ", within noise" : "");
    fputc('\n', screen.out);
    json_t *rows = telling_rows(all_rows);
    struct table table = {0};
    table_columns(&table, ">Self|>Old|>New|>Total||Function");
    for (size_t i = 0; i < report_row_count(&report, rows); i++)
        add_row(&table, comparison, json_array_get(rows, i));
    report_finish_table(&report, &table, rows);
    json_decref(rows);
    fputc('\n', screen.out);
    screen_paragraph(&screen, STYLE_DIM, 0,
                     "Changes are parts of the old total. ~ marks one within sampling noise.");
    screen_close(&screen);
}

/* A function's own growth names the culprit best, so that is looked for first. */
static int check_growth(const struct comparison *comparison, const json_t *rows, double limit)
{
    static const char *const measures[] = {"self", "total"};
    for (size_t measure = 0; measure < COUNT_OF(measures); measure++) {
        size_t i;
        json_t *row;
        json_array_foreach (rows, i, row) {
            const json_t *change = json_object_get(row, measures[measure]);
            if (row_flag(change, "noise") || row_real(change, "change_percent") <= limit)
                continue;
            print_error("%s grew by %.1f%% of the old total, which is above --fail-above %g",
                        row_text(row, "name"), row_real(change, "change_percent"), limit);
            return EXIT_FAILED;
        }
    }
    struct change whole = whole_change(comparison);
    /* The whole of a heap includes its garbage. */
    if (comparison->before.profile->mode == CAPTURE_MODE_HEAP)
        whole.percent = held_growth_percent(rows);
    if (whole.is_noise || whole.percent <= limit)
        return EXIT_DONE;
    print_error("the whole grew by %.1f%%, which is above --fail-above %g", whole.percent, limit);
    return EXIT_FAILED;
}

static int write_flame_graph(const struct comparison *comparison, const char *path)
{
    struct output_file output;
    int status = output_file_open(&output, path);
    if (status != EXIT_DONE)
        return status;
    write_differential_flame_graph(comparison, output.stream);
    return output_file_close(&output, EXIT_DONE);
}

static int show(const struct comparison *comparison, const struct arguments *arguments)
{
    const char *path = option_text(arguments, "output");
    if (path && write_flame_graph(comparison, path) != EXIT_DONE)
        return EXIT_FAILED;
    struct profile *before = comparison->before.profile, *after = comparison->after.profile;
    bool is_heap = before->mode == CAPTURE_MODE_HEAP;
    json_t *rows =
        is_heap ? growth_rows(before, after, comparison->after.scale) : comparison_rows(comparison);
    size_t limit = (size_t)option_number(arguments, "limit");
    bool output_is_free = !path || !is_standard_output(path);
    if (output_is_free && option_given(arguments, "json"))
        print_json_rows(rows, limit, stdout);
    else if (output_is_free && is_heap)
        print_growth(before, after, rows, limit ? limit : DEFAULT_ROWS);
    else if (output_is_free)
        print_table(comparison, rows, arguments);
    fflush(stdout);
    int status = option_given(arguments, "fail-above")
                     ? check_growth(comparison, rows, option_number(arguments, "fail-above"))
                     : EXIT_DONE;
    json_decref(rows);
    return status;
}

static int load_side(struct profile *profile, const struct arguments *arguments, size_t operand)
{
    struct arguments side = *arguments;
    side.operands += operand;
    side.operand_count = 1;
    int status = profile_load_arguments(profile, &side, SELECT_FOLD_INTERNALS);
    if (status != EXIT_DONE || profile->totals.weight)
        return status;
    print_error("%s has no samples to compare", arguments->operands[operand]);
    return EXIT_FAILED;
}

static int compare(struct profile *before, struct profile *after, const struct arguments *arguments)
{
    if (before->mode != after->mode) {
        print_error("%s was recorded in %s mode and %s in %s mode, which do not compare: record both alike",
                    arguments->operands[0], capture_mode_name(before->mode), arguments->operands[1],
                    capture_mode_name(after->mode));
        return EXIT_FAILED;
    }
    struct comparison comparison;
    comparison_init(&comparison, before, after, option_given(arguments, "shares"));
    int status = show(&comparison, arguments);
    comparison_deinit(&comparison);
    return status;
}

static int check_usage(const struct arguments *arguments)
{
    const char *path = option_text(arguments, "output");
    if (arguments->operand_count != 2)
        return usage_error(arguments,
                           "diff takes two captures, OLD and NEW. To compare the last two recordings, "
                           "give ljprof.data.old ljprof.data");
    if (path && is_standard_output(path) && option_given(arguments, "json"))
        return usage_error(arguments,
                           "the flame graph and --json cannot share standard output: give -o a file");
    return check_ending(arguments, path, "svg");
}

static int run(const struct arguments *arguments)
{
    struct profile before = {0};
    struct profile after = {0};
    int status = check_usage(arguments);
    if (status == EXIT_DONE)
        status = load_side(&before, arguments, 0);
    if (status == EXIT_DONE)
        status = load_side(&after, arguments, 1);
    if (status == EXIT_DONE)
        status = compare(&before, &after, arguments);
    profile_deinit(&after);
    profile_deinit(&before);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what grew and what shrank between two captures",
    .usage = "[options] OLD NEW",
    .description =
        "Shows what grew and what shrank, function by function, even where lines have moved. Changes "
        "that sampling alone could cause are marked as noise.\n\n"
        "It compares amounts of time or bytes, which suits two runs of the same work. For two looks at "
        "a server, use --shares.",
    .groups =
        (const struct option_group[]){{.title = "Options", .options = diff_options}, FILTERS_GROUP, {0}},
    .examples =
        (const struct example[]){
            {"ljprof diff ljprof.data.old ljprof.data", "The last two recordings"},
            {"ljprof diff -o change.svg before.data after.data", "With a flame graph: red grew, blue shrank"},
            {"ljprof diff --fail-above 5 main.data branch.data", "Fail a CI job on a growth of more than 5%"},
            {0}},
    .run = run,
};
