#include "cli/commands/commands.h"
#include "cli/dump/print.h"
#include "cli/dump/subjects.h"
#include "cli/report/rows.h"
#include "cli/terminal/message.h"

static const struct option_spec target_options[] = {
    {.name = "pid",
     .letter = 'p',
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .help = "A running process, and its descendants that have LuaJIT in them",
     .minimum = 1,
     .maximum = INT32_MAX},
    {.name = "core",
     .type = OPTION_FILE,
     .value_name = "FILE",
     .help = "A core file, the kernel's or gcore's"},
    {.name = "exe",
     .type = OPTION_FILE,
     .value_name = "FILE",
     .help = "The core's executable, if it has moved"},
    {.name = "root",
     .type = OPTION_FILE,
     .value_name = "DIR",
     .help = "Where the core's files are, such as a container's file system"},
    {.name = "layout",
     .type = OPTION_FILE,
     .value_name = "FILE",
     .help = "The struct layout of a LuaJIT that ljprof cannot work out"},
    {0},
};

static const struct option_spec output_options[] = {
    {.name = "coroutines", .help = "Add the suspended coroutines and fibers, grouped by stack"},
    {.name = "locals", .help = "Add arguments and local variables, which may hold secrets"},
    {.name = "json", .help = "Print it as JSON"},
    {0},
};

static void show(const json_t *dump, bool as_json)
{
    struct screen screen;
    screen_open(&screen);
    if (as_json)
        print_json(dump, screen.out);
    else
        print_dump(&screen, dump);
    screen_close(&screen);
    fflush(stdout);
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(dump, "warnings"), i, warning)
        print_warning("%s", json_string_value(warning));
}

static int run(const struct arguments *arguments)
{
    const char *core = option_text(arguments, "core");
    struct core_search search = {option_text(arguments, "exe"), option_text(arguments, "root")};
    if (option_given(arguments, "pid") == (core != NULL))
        return usage_error(arguments, core ? "give -p PID or --core FILE, not both"
                                           : "give a process with -p PID, or a core file with --core FILE");
    if (!core && (search.executable || search.root))
        return usage_error(
            arguments, "--exe and --root go with --core: a running process's files are found without them");
    struct selection selection;
    int status = selection_init(&selection, arguments, SELECT_KEEP_LINES);
    if (status != EXIT_DONE)
        return status;
    selection.pids.count = 0; /* -p is not a filter here */
    struct dump dump;
    if (!dump_init(&dump)) {
        selection_deinit(&selection);
        return EXIT_FAILED;
    }
    dump.wants_coroutines = option_given(arguments, "coroutines");
    dump.wants_locals = option_given(arguments, "locals");
    dump.builds.layout_file = option_text(arguments, "layout");
    json_t *whole = NULL;
    if (core ? dump_core(&dump, core, search) : dump_processes(&dump, (pid_t)option_number(arguments, "pid")))
        whole = dump_finish(&dump, &selection);
    else
        selection_deinit(&selection);
    status = whole ? EXIT_DONE : EXIT_FAILED;
    if (whole)
        show(whole, option_given(arguments, "json"));
    json_decref(whole);
    dump_deinit(&dump);
    return status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Show what every thread is doing now, or was doing in a core file",
    .usage = "[options] -p PID\n[options] --core FILE [--exe FILE] [--root DIR]",
    .description =
        "Prints each thread's stack of C and Lua frames, innermost first. The process needs no agent. It "
        "is held for a few milliseconds, and nothing is written to it. That takes the permission that a "
        "debugger needs; 'ljprof doctor -p PID' checks for it.",
    .groups =
        (const struct option_group[]){
            {.title = "Target", .options = target_options},
            {.title = "Output", .options = output_options},
            {.title = "Filters", .options = selection_options, .only = "lua-only|thread|focus|ignore"},
            {0}},
    .examples =
        (const struct example[]){
            {"ljprof dump -p 1234 --locals", "Where a process is stuck, and on what input"},
            {"ljprof dump -p 1234 --coroutines", "What a server's requests are waiting for"},
            {"ljprof dump --core core.1234 --root ./image", "Where a container's process crashed"},
            {0}},
    .operands = OPERANDS_NONE,
    .run = run,
};
