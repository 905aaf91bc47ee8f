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
    {.name = "old",
     .type = OPTION_FILE,
     .value_name = "FILE...",
     .help = "Runs of the old version; how much they differ sets the noise"},
    {.name = "new", .type = OPTION_FILE, .value_name = "FILE...", .help = "Runs of the new version"},
    {.name = "by",
     .type = OPTION_CHOICE,
     .choices = GROUPING_CHOICES,
     .help = "Compare Lua files, directories or packages, not functions"},
    {.name = "sort",
     .type = OPTION_CHOICE,
     .choices = "self|total",
     .help = "Order by this change, not by the likeliest cause"},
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
    LIMIT_OPTION("Print at most this many rows; by default the table has 20"),
    {0},
};

static struct change whole_change(const struct comparison *comparison)
{
    return change_between(comparison, comparison->before.whole, comparison->after.whole);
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

/* The C frames at the root of every stack only repeat the overall change. */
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

static bool is_by_function(const struct comparison *comparison)
{
    return comparison->after.places.grouping == GROUP_BY_FUNCTION;
}

static const char *remark_on(const json_t *row)
{
    const json_t *total = json_object_get(row, "total");
    bool is_noise = true;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        is_noise &= row_flag(json_object_get(row, measure_key(measure)), "noise");
    if (is_noise)
        return "noise";
    if (!row_count(total, "old") || !row_count(total, "new"))
        return row_count(total, "old") ? "gone" : "new";
    return row_flag(row, "edited") ? "edited" : "";
}

static void add_row(struct table *table, const struct comparison *comparison, const json_t *row)
{
    const json_t *self = json_object_get(row, "self");
    if (is_by_function(comparison))
        change_cell(table, json_object_get(row, "own"));
    change_cell(table, self);
    compared_cell(table, comparison, row_real(self, "old"));
    compared_cell(table, comparison, row_real(self, "new"));
    change_cell(table, json_object_get(row, "total"));
    table_cell(table, STYLE_DIM, "%s", remark_on(row));
    if (row_count(row, "functions"))
        table_cell(table, STYLE_PLAIN, "%s and %d more of that name", row_text(row, "name"),
                   (int)row_count(row, "functions") - 1);
    else
        table_text(table, row_text(row, "name"));
}

static bool has_several_runs(const struct comparison *comparison)
{
    return comparison->before.run_count + comparison->after.run_count > 2;
}

static struct short_text format_run(const struct compared_side *side)
{
    return format_amount(side->profile,
                         (side->profile->totals.weight + side->run_count / 2) / side->run_count);
}

static void print_legend(const struct comparison *comparison, const struct screen *screen)
{
    char *noise =
        has_several_runs(comparison)
            ? format_text(
                  "Amounts are the means of %u and %u runs, and ~ marks a change within their spread.",
                  comparison->before.run_count, comparison->after.run_count)
            : copy_text("~ marks one within sampling noise.");
    screen_paragraph(screen, STYLE_DIM, 0, "Changes are parts of the old total. %s%s", noise,
                     is_by_function(comparison)
                         ? " Own is Self plus the libraries and C code that the function calls."
                         : "");
    free(noise);
}

static void print_table(const struct comparison *comparison, const json_t *all_rows,
                        const struct arguments *arguments)
{
    struct screen screen;
    screen_open(&screen);
    size_t limit = (size_t)option_number(arguments, "limit");
    struct report report = {.screen = &screen, .limit = limit ? limit : DEFAULT_ROWS};
    const struct profile *before = comparison->before.profile;
    struct change whole = whole_change(comparison);
    if (option_given(arguments, "shares"))
        screen_paragraph(&screen, STYLE_BOLD, 0, "Shares of %s: the new %s are scaled to the old %s",
                         measure_name(before), format_run(&comparison->after).text,
                         format_run(&comparison->before).text);
    else
        screen_paragraph(&screen, STYLE_BOLD, 0, "From %s to %s of %s: %+.1f%%%s",
                         format_run(&comparison->before).text, format_run(&comparison->after).text,
                         measure_name(before), whole.percent, whole.is_noise ? ", within noise" : "");
    fputc('\n', screen.out);
    json_t *rows = telling_rows(all_rows);
    struct table table = {0};
    static const char *const titles[] = {"File", "Directory, with those below it", "Package", "Function"};
    table_columns(&table,
                  is_by_function(comparison) ? ">Own|>Self|>Old|>New|>Total|" : ">Self|>Old|>New|>Total|");
    table_columns(&table, titles[comparison->after.places.grouping]);
    for (size_t i = 0; i < report_row_count(&report, rows); i++)
        add_row(&table, comparison, json_array_get(rows, i));
    report_finish_table(&report, &table, rows);
    json_decref(rows);
    fputc('\n', screen.out);
    print_legend(comparison, &screen);
    screen_close(&screen);
}

static void warn_of_single_runs(const struct comparison *comparison)
{
    if (!has_several_runs(comparison) && comparison->before.profile->mode != CAPTURE_MODE_HEAP)
        print_warning(
            "two runs of the same code can differ by more than sampling noise: for a gate, give five a "
            "side with --old and --new");
}

/* The first row that grew is named, as that is the likeliest cause. */
static int check_growth(const struct comparison *comparison, const json_t *rows, double limit)
{
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            const json_t *change = json_object_get(row, measure_key(measure));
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

static enum measure order_of(const struct arguments *arguments)
{
    if (option_given(arguments, "sort"))
        return option_choice(arguments, "sort") ? MEASURE_TOTAL : MEASURE_SELF;
    return option_choice(arguments, "by") == GROUP_BY_PACKAGE ? MEASURE_TOTAL : MEASURE_OWN;
}

static int show(const struct comparison *comparison, const struct arguments *arguments)
{
    const char *path = option_text(arguments, "output");
    if (path && write_flame_graph(comparison, path) != EXIT_DONE)
        return EXIT_FAILED;
    struct profile *before = comparison->before.profile, *after = comparison->after.profile;
    bool is_heap = before->mode == CAPTURE_MODE_HEAP;
    json_t *rows = is_heap ? growth_rows(before, after, comparison->after.scale)
                           : comparison_rows(comparison, order_of(arguments));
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
    if (status != EXIT_DONE)
        warn_of_single_runs(comparison);
    json_decref(rows);
    return status;
}

/* `option` is "old" or "new", and `operand` where that side stands if it is not given. */
static int load_side(struct profile *profile, const struct arguments *arguments, const char *option,
                     size_t operand)
{
    ARRAY(char *) paths = {0};
    for (const char *path; (path = option_text_at(arguments, option, paths.count));)
        *ARRAY_PUSH(paths) = (char *)path;
    if (!paths.count)
        *ARRAY_PUSH(paths) = arguments->operands[operand];
    struct arguments side = *arguments;
    side.operands = paths.items;
    side.operand_count = paths.count;
    int status = profile_load_arguments(profile, &side, SELECT_FOLD_INTERNALS | SELECT_KEEP_CODE);
    if (status == EXIT_DONE && !profile->totals.weight) {
        print_error("%s%s no samples to compare", paths.items[0],
                    paths.count > 1 ? " and the other runs have" : " has");
        status = EXIT_FAILED;
    }
    free(paths.items);
    return status;
}

static int compare(struct profile *before, struct profile *after, const struct arguments *arguments)
{
    if (before->mode != after->mode) {
        print_error("%s was recorded in %s mode and %s in %s mode, which do not compare: record both alike",
                    before->files.items[0].path, capture_mode_name(before->mode), after->files.items[0].path,
                    capture_mode_name(after->mode));
        return EXIT_FAILED;
    }
    if (before->mode == CAPTURE_MODE_HEAP &&
        (before->files.count + after->files.count > 2 || option_given(arguments, "by") ||
         option_given(arguments, "sort")))
        return usage_error(arguments, "heaps are compared one with one, by what holds the memory: give two "
                                      "captures, and neither --by nor --sort");
    struct comparison comparison;
    enum grouping grouping =
        option_given(arguments, "by") ? (enum grouping)option_choice(arguments, "by") : GROUP_BY_FUNCTION;
    comparison_init(&comparison, before, after, grouping, option_given(arguments, "shares"));
    int status = show(&comparison, arguments);
    comparison_deinit(&comparison);
    return status;
}

static int check_usage(const struct arguments *arguments)
{
    const char *path = option_text(arguments, "output");
    bool has_runs = option_given(arguments, "old") || option_given(arguments, "new");
    if (has_runs &&
        (!option_given(arguments, "old") || !option_given(arguments, "new") || arguments->operand_count))
        return usage_error(arguments, "--old and --new go together, each with its captures right after it");
    if (path && option_given(arguments, "by"))
        return usage_error(arguments,
                           "the flame graph shows functions, so -o does not go with --by: leave one out");
    if (!has_runs && arguments->operand_count != 2)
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
        status = load_side(&before, arguments, "old", 0);
    if (status == EXIT_DONE)
        status = load_side(&after, arguments, "new", 1);
    if (status == EXIT_DONE)
        status = compare(&before, &after, arguments);
    profile_deinit(&after);
    profile_deinit(&before);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what grew and what shrank between two captures",
    .usage = "[options] OLD NEW\n[options] --old FILE... --new FILE...",
    .description =
        "Shows what grew and what shrank, function by function, even where they were edited or moved. It "
        "leads with the function of your own code that is likeliest to be the cause.\n\n"
        "Changes that sampling alone could cause are marked as noise. With several runs a side, so are those "
        "within the runs' spread. A gate needs that.\n\n"
        "It compares amounts of time or bytes, which suits two runs of the same work. For two looks at "
        "a server, use --shares.",
    .groups =
        (const struct option_group[]){{.title = "Options", .options = diff_options}, FILTERS_GROUP, {0}},
    .examples =
        (const struct example[]){
            {"ljprof diff ljprof.data.old ljprof.data", "The last two recordings"},
            {"ljprof diff -o change.svg before.data after.data", "With a flame graph: red grew, blue shrank"},
            {"ljprof diff --shares --fail-above 2 --old main-*.data --new branch-*.data",
             "A gate for CI, from five runs a side"},
            {0}},
    .run = run,
};
