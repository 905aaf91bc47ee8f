#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/heap/core_look.h"
#include "cli/heap/holder_rows.h"
#include "cli/heap/look_records.h"
#include "cli/heap/process_look.h"
#include "cli/heap/views.h"
#include "cli/recorder/output.h"
#include "cli/recorder/summary.h"
#include "cli/support/shell_status.h"
#include "cli/terminal/message.h"
#include "symbolize/process/trace_refusal.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SUMMARY_ROWS = 5,
    /* A command may make a VM for each request. After this many, only one that is far larger is looked at. */
    MAX_CLOSED_VMS = 64
};

struct heap_run {
    const struct arguments *arguments;
    struct build_catalog builds;
    struct output output;
    struct capture_writer *writer; /* NULL until there is a look */
    uint64_t vm_count, largest_bytes;
    bool has_failed;
};

static void open_capture(struct heap_run *run, const char *command)
{
    struct utsname system;
    uname(&system);
    struct capture_header header = {.mode = CAPTURE_MODE_HEAP,
                                    .start_unix_nanoseconds = read_clock(CLOCK_REALTIME),
                                    .command = command,
                                    .host_name = system.nodename,
                                    .recorder_version = LJPROF_VERSION};
    run->writer = capture_writer_open(run->output.descriptor, &header, monotonic_now());
}

/* Takes ownership of `look` and `error`. */
static void add_look(struct heap_run *run, struct look *look, char *error)
{
    for (size_t i = 0; error && i < look->warnings.count; i++)
        print_warning("%s", look->warnings.items[i]);
    if (error) {
        print_error("%s", error);
        run->has_failed = true;
    } else if (look->vms.count) {
        if (!run->writer)
            open_capture(run, look->command);
        write_look(run->writer, look, monotonic_now(), run->vm_count);
        capture_writer_flush(run->writer);
    }
    for (size_t i = 0; i < look->vms.count; i++, run->vm_count++) {
        uint64_t bytes = look->vms.items[i].paths.collector_bytes;
        run->largest_bytes = bytes > run->largest_bytes ? bytes : run->largest_bytes;
    }
    free(error);
    look_deinit(look);
}

static void look_before_end(void *context, const struct vm_ending *ending)
{
    struct heap_run *run = context;
    struct look look = {0};
    bool is_choosy = run->vm_count >= MAX_CLOSED_VMS;
    if (is_choosy && ending->state)
        capture_write(
            run->writer,
            &(struct capture_notice){.level = CAPTURE_WARNING,
                                     .text = "the command closed many VMs: the capture has the first 64, and "
                                             "later ones only if they were twice as large as any before"});
    add_look(run, &look, look_at_ending(&look, &run->builds, ending, is_choosy ? 2 * run->largest_bytes : 0));
}

static void explain_no_vm(const struct heap_run *run)
{
    const char *program = run->arguments->operands[0];
    const struct known_build *build = run->builds.builds.count ? run->builds.builds.items[0] : NULL;
    if (!build)
        print_error("%s ran no LuaJIT, so there is no heap: give the command that runs Lua, or use -p PID",
                    program);
    else if (!build->can_walk || !(build->description.layout.features & VM_FEATURE_HEAP_NAMES))
        print_error("cannot read the heap of %s: %s", program, build->description.problem);
    else
        print_error("%s had no VM left at its end, and ljprof sees a VM close only if lua_close is exported: "
                    "use -p PID while it runs",
                    program);
}

static int run_command(struct heap_run *run)
{
    struct close_watch watch = {.on_ending = look_before_end, .context = run};
    close_watch_run(&watch, run->arguments->operands);
    if (watch.start_error) {
        print_error("cannot run %s: %s", run->arguments->operands[0], strerror(watch.start_error));
        return watch.start_error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    }
    if (watch.trace_error) {
        char *refusal = trace_refusal_text(watch.pid, watch.trace_error);
        print_error("%s", refusal);
        free(refusal);
        return EXIT_RECORD_FAILED;
    }
    if (!run->writer && !run->has_failed)
        explain_no_vm(run);
    int status = shell_status(watch.wait_status);
    return status || (run->writer && !run->has_failed) ? status : EXIT_RECORD_FAILED;
}

static int take_looks(struct heap_run *run)
{
    const struct arguments *arguments = run->arguments;
    if (arguments->operand_count)
        return run_command(run);
    struct look look = {0};
    struct core_search search = {option_text(arguments, "exe"), option_text(arguments, "root")};
    add_look(run, &look,
             option_given(arguments, "core")
                 ? look_at_core(&look, &run->builds, option_text(arguments, "core"), search)
                 : look_at_process(&look, &run->builds, (pid_t)option_number(arguments, "pid")));
    return run->writer ? EXIT_DONE : EXIT_FAILED;
}

/* Standard output may be the command's, so people get the summary on standard error. */
static void print_summary_of(const struct heap_run *run, struct profile *profile)
{
    const struct arguments *arguments = run->arguments;
    struct screen screen;
    screen_measure(&screen);
    screen.out = stderr;
    screen.has_colour = screen.has_colour && isatty(STDERR_FILENO);
    struct report report = {.profile = profile, .limit = SUMMARY_ROWS, .screen = &screen};
    profile_print_warnings(profile);
    json_t *rows = holders_view.compute(&report);
    if (option_given(arguments, "json"))
        print_json_rows(rows, 0, stdout);
    else if (!option_given(arguments, "quiet"))
        print_holders(&report, rows);
    json_decref(rows);
    if (option_given(arguments, "quiet"))
        return;
    if (option_given(arguments, "pid"))
        print_message("the process was held for %s",
                      format_seconds((double)process_bytes_of(profile).held_nanoseconds / 1e9).text);
    char *next = command_to_report(run->output.shown);
    print_message("wrote %s. Next: %s", run->output.shown, next);
    free(next);
}

static bool finish(struct heap_run *run)
{
    struct option_error error;
    struct profile profile = {0};
    int cause = capture_writer_close(run->writer, monotonic_now());
    bool is_loaded =
        !cause && !run->output.is_stream &&
        profile_load_descriptor(&profile, &(struct selection){0}, run->output.descriptor) == EXIT_DONE;
    bool is_written =
        cause ? option_error_set(&error, "cannot write %s: %s", run->output.shown, strerror(cause))
              : !run->output.is_held || output_release(&run->output, getpid(), &error);
    if (!is_written)
        print_error("%s", error.text);
    else if (is_loaded)
        print_summary_of(run, &profile);
    profile_deinit(&profile);
    return is_written;
}

static int check_usage(const struct arguments *arguments)
{
    bool has_core = option_given(arguments, "core");
    if (option_given(arguments, "pid") + has_core + (arguments->operand_count > 0) != 1)
        return usage_error(arguments, "give one of -p PID, --core FILE and -- COMMAND");
    if (!has_core && (option_given(arguments, "exe") || option_given(arguments, "root")))
        return usage_error(arguments, "--exe and --root go with --core");
    return EXIT_DONE;
}

static int run(const struct arguments *arguments)
{
    int status = check_usage(arguments);
    if (status != EXIT_DONE)
        return status;
    const int failure = arguments->operand_count ? EXIT_RECORD_FAILED : EXIT_FAILED;
    struct heap_run state = {.arguments = arguments, .builds.layout_file = option_text(arguments, "layout")};
    struct option_error error;
    output_init(&state.output, option_text(arguments, "output"));
    if (output_hold(&state.output, &error)) {
        status = take_looks(&state);
    } else {
        print_error("%s", error.text);
        status = failure;
    }
    if (state.writer && !finish(&state) && status == EXIT_DONE)
        status = failure;
    output_deinit(&state.output);
    build_catalog_deinit(&state.builds);
    return status;
}

static const struct option_spec heap_options[] = {
    {.name = "pid",
     .letter = 'p',
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .help = "Look at a running process; it needs no agent",
     .minimum = 1,
     .maximum = INT32_MAX},
    {.name = "core", .type = OPTION_FILE, .value_name = "FILE", .help = "Look at a core file"},
    {.name = "exe", .type = OPTION_FILE, .value_name = "FILE", .help = "The core's program, if it has moved"},
    {.name = "root",
     .type = OPTION_FILE,
     .value_name = "DIR",
     .help = "The folder that stands for the core's /"},
    {.name = "json", .help = "Print the holders as JSON"},
    {0},
};

static const struct option_spec capture_options[] = {
    {.name = "output",
     .letter = 'o',
     .type = OPTION_FILE,
     .value_name = "FILE",
     .default_value = "ljprof.data",
     .help = "The capture; an old one is kept as FILE.old"},
    {.name = "layout",
     .type = OPTION_FILE,
     .value_name = "FILE",
     .help = "A layout from ljprof-layout, for a build of LuaJIT that is not recognized"},
    {.name = "quiet", .letter = 'q', .help = "Print no summary"},
    {0},
};

const struct command heap_command = {
    .name = "heap",
    .summary = "Show who holds the memory",
    .usage = "[options] -p PID\n[options] --core FILE\n[options] -- COMMAND...",
    .description = "Takes one look at the Lua heaps of a running process, of a core file, or of a command "
                   "just before it "
                   "closes each VM. It writes a capture whose stacks are paths of references, in bytes, for "
                   "report, view, diff "
                   "and export.\n\n"
                   "A running process is held while its memory is copied. The capture has no contents of "
                   "strings, and no keys "
                   "that are data.",
    .groups =
        (const struct option_group[]){
            {.title = "Options", .options = heap_options},
            {.title = "Capture", .options = capture_options, .from_environment = true},
            {0}},
    .examples =
        (const struct example[]){{"ljprof heap -p 1234", "What holds the memory of a worker"},
                                 {"ljprof heap -p 1234 && ljprof diff ljprof.data.old ljprof.data",
                                  "What has grown since the last look"},
                                 {"ljprof heap -- luajit import.lua", "What a script still holds at its end"},
                                 {0}},
    .operands = OPERANDS_COMMAND,
    .run = run,
};
