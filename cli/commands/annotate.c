#include "cli/annotate/annotation.h"
#include "cli/commands/commands.h"
#include "cli/profile/lookup.h"
#include "cli/report/rows.h"
#include "cli/terminal/message.h"

#include <stdlib.h>

enum {
    SHOWN_MATCHES = 5
};

struct subject {
    capture_id id; /* of a function or a trace */
    uint64_t total;
};

typedef ARRAY(struct subject) subject_list;

static bool has_code(const struct capture_function *function)
{
    return function->kind == CAPTURE_FUNCTION_LUA || function->kind == CAPTURE_FUNCTION_NATIVE;
}

/* Returns an array by function, or NULL having printed the error. Versions of a function share a frame. */
static bool *find_functions(const struct profile *profile, const char *name)
{
    struct function_weights *weights = weigh_functions(profile);
    bool *frames = find_frames(profile, weights, name);
    bool *functions = frames ? allocate(profile->catalog.functions.count, sizeof *functions) : NULL;
    for (capture_id id = 1; functions && id < profile->catalog.functions.count; id++)
        functions[id] = frames[profile_frame_of(profile, id)];
    free(frames);
    free(weights);
    return functions;
}

static void choose_functions(subject_list *subjects, struct costs *costs, struct profile *profile,
                             const char *name)
{
    bool *functions = find_functions(profile, name);
    if (!functions)
        return;
    costs_init(costs, profile, functions);
    for (capture_id id = 1; id < profile->catalog.functions.count; id++) {
        uint64_t total = cost_of(costs, COST_FUNCTION, id, 0).total;
        if (total && has_code(&profile->catalog.functions.items[id]))
            *ARRAY_PUSH(*subjects) = (struct subject){id, total};
    }
    if (!subjects->count)
        print_error(
            "%s has no lines or code of its own to show: 'ljprof report --callers' shows who calls it", name);
    free(functions);
}

static void choose_traces(subject_list *subjects, struct costs *costs, struct profile *profile,
                          uint32_t number)
{
    costs_init(costs, profile, NULL);
    for (capture_id id = 1; id < profile->catalog.traces.count; id++) {
        uint64_t total = cost_of(costs, COST_TRACE, id, 0).total;
        if (total && profile->catalog.traces.items[id].number == number)
            *ARRAY_PUSH(*subjects) = (struct subject){id, total};
    }
    if (!subjects->count)
        print_error("trace %u has no samples: 'ljprof report --traces' lists those that have", number);
}

static int compare_subjects(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    return a->id < b->id ? -1 : 1;
}

static json_t *annotate(const struct profile *profile, const struct costs *costs, capture_id id,
                        const struct arguments *arguments)
{
    if (option_given(arguments, "trace"))
        return annotate_trace(profile, costs, id);
    if (profile->catalog.functions.items[id].kind == CAPTURE_FUNCTION_LUA)
        return annotate_lua_function(profile, costs, id, option_given(arguments, "bytecode"));
    return annotate_native_function(profile, costs, id);
}

static void show(const struct profile *profile, const struct costs *costs, subject_list *subjects,
                 const struct arguments *arguments)
{
    bool whole = option_given(arguments, "all"), as_json = option_given(arguments, "json");
    size_t count = subjects->count;
    if (!whole && !as_json && count > SHOWN_MATCHES)
        count = SHOWN_MATCHES;
    qsort(subjects->items, subjects->count, sizeof *subjects->items, compare_subjects);
    json_t *annotations = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(annotations, annotate(profile, costs, subjects->items[i].id, arguments));
    if (as_json) {
        print_json(annotations, stdout);
        json_decref(annotations);
        return;
    }
    struct screen screen;
    screen_open(&screen);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "\n" : "", screen.out);
        print_annotation(&screen, profile, json_array_get(annotations, i), whole);
    }
    if (count < subjects->count)
        fprintf(screen.out, "\n%zu more match, with fewer samples (--all shows them).\n",
                subjects->count - count);
    screen_close(&screen);
    json_decref(annotations);
}

static int run_annotate(const struct arguments *arguments)
{
    bool by_trace = option_given(arguments, "trace");
    if (!by_trace && (!arguments->operand_count || !*arguments->operands[0]))
        return usage_error(arguments, "annotate needs a function's name, or --trace N");
    if (by_trace && option_given(arguments, "bytecode"))
        return usage_error(arguments, "--bytecode goes with a Lua function's name, not with --trace");
    struct arguments files = *arguments;
    files.operands += !by_trace;
    files.operand_count -= !by_trace;

    struct profile profile;
    struct costs costs = {0};
    subject_list subjects = {0};
    int status = profile_load_arguments(&profile, &files, SELECT_KEEP_CODE | SELECT_NEEDS_BINARIES);
    if (status == EXIT_DONE && by_trace)
        choose_traces(&subjects, &costs, &profile, (uint32_t)option_number(arguments, "trace"));
    else if (status == EXIT_DONE)
        choose_functions(&subjects, &costs, &profile, arguments->operands[0]);
    if (subjects.count)
        show(&profile, &costs, &subjects, arguments);
    else if (status == EXIT_DONE)
        status = EXIT_FAILED;
    free(subjects.items);
    costs_deinit(&costs);
    profile_deinit(&profile);
    return status;
}

static const struct option_spec options[] = {
    {.name = "trace",
     .type = OPTION_INTEGER,
     .value_name = "N",
     .minimum = 1,
     .maximum = UINT16_MAX,
     .help = "Show the machine code of this trace, in place of a function"},
    {.name = "bytecode", .help = "Show a Lua function's bytecode under each line"},
    {.name = "all", .help = "Show every match, and long stretches without samples"},
    {.name = "json", .help = "Print JSON"},
    {0}};

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show time beside source lines, bytecode and machine code",
    .usage = "[options] NAME [FILE...]\n[options] --trace N [FILE...]",
    .description =
        "Shows where the time goes inside one function or trace. A Lua function shows its source lines, "
        "compiled against interpreted. A trace or a native function shows its machine code, with source "
        "lines between. Percentages are of all selected samples.\n\n"
        "NAME is a name from 'ljprof report', its last part, a place such as app.lua:12, or any piece "
        "of those. A source file that has changed since the recording is not shown.",
    .groups = (const struct option_group[]){{.title = "Output", .options = options}, FILTERS_GROUP, {0}},
    .examples =
        (const struct example[]){
            {"ljprof annotate parse", "Which lines of M.parse are slow, and whether they are compiled"},
            {"ljprof annotate --bytecode app.lua:17", "The function defined at that line, with its bytecode"},
            {"ljprof annotate --trace 12", "The machine code of a trace from 'ljprof report --traces'"},
            {0}},
    .operands = OPERANDS_FILES,
    .run = run_annotate,
};
