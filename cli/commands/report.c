#include "cli/commands/commands.h"
#include "cli/heap/views.h"
#include "cli/profile/places.h"
#include "cli/report/view.h"

static const struct option_spec view_options[] = {
    {.name = "functions", .help = "Every function, with its share compiled, interpreted, in GC and in C"},
    {.name = "lines", .help = "Lua source lines"},
    {.name = "tree", .help = "The call tree, from the roots down"},
    {.name = "callers",
     .type = OPTION_TEXT,
     .value_name = "NAME",
     .help = "Who calls a function, and what it calls"},
    {.name = "by",
     .type = OPTION_CHOICE,
     .choices = GROUPING_CHOICES "|type",
     .help = "Lua files, their directories, or the plugins and libraries that they belong to; in a heap, "
             "types of "
             "object"},
    {.name = "traces", .help = "Compiled traces, by family, and the code that each covers"},
    {.name = "findings", .help = "All the findings of the summary"},
    {.name = "zones", .help = "Zones, and how long their instances took"},
    {.name = "waits", .help = "Where coroutines waited, how many, and for how long at a time"},
    {.name = "stalls",
     .help = "The longest stretches of work with no pause, by cause; with --zone, its slowest instances"},
    {.name = "states", .help = "VM states, GC phases and compiler stages"},
    {.name = "threads", .help = "Processes and threads"},
    {.name = "aborts", .help = "Loops and functions that stayed interpreted, and why"},
    {.name = "collapsed", .help = "One 'frame;frame;frame COUNT' line a stack, for flame graph tools"},
    {0},
};

/* Indexed by the option that selects it. Collapsed stacks are not a table, and have no view. */
static const struct named_view {
    const char *option;
    const struct report_view *view;
} views[] = {
    {"functions", &functions_view}, {"lines", &lines_view},     {"tree", &tree_view},
    {"callers", &callers_view},     {"by", &files_view},        {"traces", &traces_view},
    {"findings", &findings_view},   {"zones", &zones_view},     {"waits", &waits_view},
    {"states", &states_view},       {"threads", &threads_view}, {"aborts", &aborts_view},
    {"stalls", &stalls_view},       {"collapsed", NULL},
};

static const struct option_spec output_options[] = {
    {.name = "json", .help = "Print the table as JSON"},
    LIMIT_OPTION("Print at most this many rows"),
    {.name = "sort",
     .type = OPTION_CHOICE,
     .choices = "self|total",
     .help = "The order of rows. The default is self, or total for --by package"},
    {.name = "min-percent",
     .type = OPTION_NUMBER,
     .value_name = "PERCENT",
     .maximum = 100,
     .default_value = "0.5",
     .help = "Leave smaller branches out of --tree and --callers"},
    {0},
};

static int show(const struct report_view *view, struct report report, bool as_json)
{
    json_t *rows = view ? view->compute(&report) : NULL;
    if (view && !rows)
        return EXIT_FAILED;
    struct screen screen;
    screen_open(&screen);
    report.screen = &screen;
    if (!view) {
        print_collapsed(report.profile, screen.out, as_json);
    } else if (as_json) {
        print_json_rows(rows, report.limit, screen.out);
    } else if (report.profile->totals.weight || json_array_size(rows)) {
        view->print(&report, rows);
    }
    screen_close(&screen);
    json_decref(rows);
    return EXIT_DONE;
}

static int run(const struct arguments *arguments)
{
    const struct named_view *chosen = NULL;
    for (const struct named_view *view = views; view < views + COUNT_OF(views); view++) {
        if (!option_given(arguments, view->option))
            continue;
        if (chosen)
            return usage_error(arguments, "--%s and --%s are two views: ask for one at a time",
                               chosen->option, view->option);
        chosen = view;
    }
    const struct report_view *view = chosen ? chosen->view : &summary_view;
    if (!view && option_given(arguments, "limit"))
        return usage_error(arguments,
                           "--collapsed prints every stack, and takes no --limit: narrow it with a filter");
    if (view == &callers_view && !*option_text(arguments, "callers"))
        return usage_error(arguments, "--callers needs a function's name");
    struct profile profile;
    bool is_ranking = view == &summary_view || view == &functions_view;
    int status = profile_load_arguments(
        &profile, arguments, (view ? SELECT_FOLD_INTERNALS : 0) | (is_ranking ? SELECT_NO_BYSTANDERS : 0));
    if (view == &summary_view && profile.mode == CAPTURE_MODE_HEAP)
        view = &holders_view;
    if (view == &files_view && strcmp(option_text(arguments, "by"), "type") == 0)
        view = &types_view;
    if (status == EXIT_DONE) {
        struct report report = {
            .profile = &profile,
            .value = chosen ? option_text(arguments, chosen->option) : NULL,
            .least_percent = option_number(arguments, "min-percent"),
            .limit = (size_t)option_number(arguments, "limit"),
            .sort_by_total = option_given(arguments, "sort")
                                 ? option_choice(arguments, "sort") == 1
                                 : option_choice(arguments, "by") == GROUP_BY_PACKAGE,
        };
        status = show(view, report, option_given(arguments, "json"));
    }
    profile_deinit(&profile);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where the time went",
    .usage = "[VIEW] [options] [FILE...]",
    .description =
        "Shows where the time went: a summary, the hottest functions and findings, or one of the views "
        "below. It reads ljprof.data unless given files; several files merge, and - is standard input.\n\n"
        "A filter may be repeated. A sample must then pass any one of its values.",
    .groups = (const struct option_group[]){{.title = "Views", .options = view_options},
                                            {.title = "Output", .options = output_options},
                                            FILTERS_GROUP,
                                            {0}},
    .examples =
        (const struct example[]){
            {"ljprof report", "The summary of ljprof.data"},
            {"ljprof report --tree --lua-only --focus render", "The Lua calls around render"},
            {"ljprof report --lines --state gc", "The lines that set the collector off"},
            {"ljprof report --stalls", "When the program stuttered, and in what"},
            {"ljprof report --by package --to 0.3", "Which plugin makes the first 300 ms slow"},
            {"ljprof report --collapsed --split thread a.data b.data > stacks.txt",
             "Two captures as one set of stacks, each under its thread"},
            {0}},
    .run = run,
};
