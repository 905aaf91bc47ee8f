/* `ljprof recorder`: what the agent starts for a bare preload and for the API. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "cli/commands/commands.h"
#include "cli/recorder/option_group.h"
#include "cli/recorder/recorder.h"
#include "cli/sources/agent/agent_source.h"
#include "cli/sources/processes.h"
#include "contract/session_segment.h"

enum {
    OUTPUT_DESCRIPTOR = 3
};

/* Returns the output's new number. */
static int leave_host_descriptors(int output)
{
    if (output >= 0) {
        dup2(output, OUTPUT_DESCRIPTOR);
        fcntl(OUTPUT_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    }
    closefrom(OUTPUT_DESCRIPTOR + (output >= 0));
    for (int standard = 0; standard < OUTPUT_DESCRIPTOR; standard++) {
        close(standard);
        open("/dev/null", O_RDWR);
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return output >= 0 ? OUTPUT_DESCRIPTOR : -1;
}

/* A service manager signals every process of the service. Ignore that, so that the capture includes the
 * host's shutdown. The recorder exits when the host has. */
static void outlive_signals(void)
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool serve(struct session *session, const struct recording_options *options, pid_t host,
                  int descriptor)
{
    static struct recorder recorder;
    char *command = process_command(host);
    struct recorder_plan plan = {.options = options,
                                 .descriptor = descriptor,
                                 .command = command,
                                 .host = host,
                                 .file_needs_lua = session->origin == ORIGIN_PRELOAD,
                                 .ends_when_deserted = true,
                                 .joins_running = session->origin == ORIGIN_API};
    bool done = recorder_open(&recorder, agent_source_create(session), &plan);
    if (done) {
        while (recorder_step(&recorder))
            recorder_sleep(&recorder);
        done = recorder_close(&recorder);
    }
    session_detach(session);
    recorder_deinit(&recorder);
    free(command);
    return done;
}

static int run_recorder(const struct arguments *arguments)
{
    static struct recording_options options;
    struct option_error error;
    const char *token = option_text(arguments, "session");
    if (!recording_options_from_arguments(arguments, &options, &error))
        return usage_error(arguments, "%s", error.text);
    struct session *session = token ? session_join(token) : NULL;
    if (!session || session->recorder_state != RECORDER_STARTING)
        return usage_error(arguments,
                           "no agent of this version of ljprof waits for a recorder: use 'ljprof record'");
    int output = option_given(arguments, "descriptor") ? (int)option_number(arguments, "descriptor") : -1;
    if (output < 0 && output_can_use(output_descriptor_named(options.output)))
        output = output_descriptor_named(options.output);
    output = leave_host_descriptors(output);
    outlive_signals();
    return serve(session, &options, (pid_t)option_number(arguments, "host"), output) ? EXIT_DONE
                                                                                     : EXIT_FAILED;
}

static const struct option_spec link_options[] = {
    {.name = "session", .type = OPTION_TEXT, .value_name = "TOKEN", .help = "The session to record"},
    {.name = "host",
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .help = "The process that made it",
     .maximum = INT32_MAX},
    {.name = "descriptor",
     .type = OPTION_INTEGER,
     .value_name = "NUMBER",
     .help = "Write the capture there",
     .maximum = INT32_MAX},
    {0},
};

const struct command recorder_command = {
    .name = "recorder",
    .summary = "Record for an agent that was started without 'ljprof record'",
    .usage = "--session TOKEN --host PID [options]",
    .description = "libljprof.so starts this by itself. It ends when the profiled processes have.",
    .groups = (const struct option_group[]){{.title = "Agent", .options = link_options},
                                            {.title = "Recording", .options = recording_option_specs},
                                            {0}},
    .examples = (const struct example[]){{0}},
    .operands = OPERANDS_NONE,
    .hidden = true,
    .run = run_recorder,
};
