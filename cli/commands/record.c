#include <sys/wait.h>

#include "cli/commands/commands.h"
#include "cli/recorder/option_group.h"
#include "cli/recorder/recording.h"
#include "cli/recorder/relay.h"
#include "cli/recorder/summary.h"
#include "cli/sources/agent/death.h"
#include "cli/terminal/message.h"

static int fail(int status, const struct option_error *error)
{
    print_error("%s", error->text);
    return status;
}

static int run_paused(const struct recording_options *options, char **words)
{
    struct option_error error;
    struct launch launch;
    int status = launch_init(&launch, words, &error);
    if (!status)
        status = launch_find_agent(&launch, &error);
    if (!status)
        status = launch_paused(&launch, options, &error);
    launch_deinit(&launch);
    return fail(status, &error);
}

static void follow(struct recording *recording, const struct recording_options *options)
{
    bool has_told = options->quiet;
    if (recording->process && !options->quiet && !options->duration_milliseconds)
        print_message("recording process %d%s until it ends or Ctrl-C", recording->process,
                      recording->session ? "" : " from outside");
    while (recording_step(recording)) {
        if (recording->leaves_daemon && !has_told) {
            print_message("%s has ended, but left a daemon running: recording until that ends or Ctrl-C",
                          recording->launch.words[0]);
            has_told = true;
        }
        recorder_sleep(&recording->recorder);
    }
}

static int record(const struct recording_request *request)
{
    const struct recording_options *options = &request->options;
    static struct recording recording;
    struct option_error error;
    int status = recording_start(&recording, request, &error);
    if (status)
        return fail(status, &error);
    follow(&recording, options);
    bool whole = recording_close(&recording);
    if (!whole)
        print_error("%s", recording.recorder.failure.text);
    else if (!options->quiet)
        print_recording_summary(&recording.recorder);
    recording_wait(&recording);
    if (request->words)
        explain_death(recording.session, request->words[0], recording.status, options->quiet);
    recording_deinit(&recording);
    if (request->words)
        relay_end_as(recording.status);
    return whole ? EXIT_DONE : EXIT_RECORD_FAILED;
}

static int run_record(const struct arguments *arguments)
{
    static struct recording_request request;
    struct option_error error;
    bool attaches = option_given(arguments, "pid");
    if (!recording_options_from_arguments(arguments, &request.options, &error))
        return usage_error(arguments, "%s", error.text);
    if (attaches == (arguments->operand_count > 0))
        return usage_error(
            arguments, attaches
                           ? "give a command or -p PID, not both"
                           : "give a command to record, as in 'ljprof record -- luajit app.lua', or -p PID");
    request.words = attaches ? NULL : arguments->operands;
    request.process = attaches ? (pid_t)option_number(arguments, "pid") : 0;
    request.sampler = (enum sampler_choice)option_choice(arguments, "sampler");
    request.frequency_is_given = option_given(arguments, "frequency");
    if (attaches || !request.options.paused)
        return record(&request);
    if (request.sampler == SAMPLER_OUTSIDE)
        return usage_error(arguments,
                           "--paused loads the agent, which --sampler outside does without: start the "
                           "program plainly, and record it later with -p");
    return run_paused(&request.options, arguments->operands);
}

static const struct option_spec target_options[] = {
    {.name = "pid",
     .letter = 'p',
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .help = "Record a running process and its descendants",
     .minimum = 1,
     .maximum = INT32_MAX},
    SAMPLER_OPTION,
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = "Run a program, or attach to one, and write a capture",
    .usage = "[options] -- COMMAND...\n[options] -p PID",
    .description =
        "Samples every thread of the command and of its descendants that have LuaJIT in them. "
        "Standard input and "
        "output stay the command's, signals are passed on, and ljprof ends as the command ended: "
        "with 127 if it "
        "was not found, 126 if it could not be run, and 125 if recording could not start. If the "
        "command leaves "
        "a daemon behind, recording goes on until that ends or Ctrl-C.\n\n"
        "With -p, and for a program that is static or has another libc, no agent is needed: each running "
        "thread is stopped for some microseconds with ptrace.\n\n"
        "Each long option under Recording can also be given as a variable, such as "
        "LJPROF_FREQUENCY. With those, "
        "LD_PRELOAD=libljprof.so records without this command.",
    .groups =
        (const struct option_group[]){
            {.title = "Target", .options = target_options},
            {.title = "Recording", .options = recording_option_specs, .from_environment = true},
            {0}},
    .examples =
        (const struct example[]){
            {"ljprof record -- luajit app.lua",
             "Profile a script; 'ljprof report' then shows where the time went"},
            {"ljprof record -F 10000 -o start.data -- nvim +q", "Take more samples of a short run"},
            {"ljprof record -p 1234 -d 30", "Profile any running server and its workers for 30 seconds"},
            {"ljprof record --paused -- nginx", "Start a server with the agent in it, to be profiled later"},
            {"ljprof record -F 99 --rotate 60 --on-rotate ./upload -- ./server",
             "Hand on a capture each minute"},
            {0}},
    .operands = OPERANDS_COMMAND,
    .run = run_record,
};
