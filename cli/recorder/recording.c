#include "cli/recorder/recording.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/recorder/relay.h"
#include "cli/sources/agent/agent_source.h"
#include "cli/sources/agent/attach.h"
#include "cli/sources/outside/outside_source.h"
#include "cli/sources/processes.h"
#include "contract/session_segment.h"

#define OUTSIDE_WAS_CHOSEN "--sampler outside does without it: leave one of the two out"

/* The last processes of a pipeline often exit just after the command. */
#define STRAGGLER_TIME (300 * MILLISECOND)

static char *join_words(char **words)
{
    char *text = copy_text(words[0]);
    for (char **word = words + 1; *word && strlen(text) < PROCESS_MAX_COMMAND; word++) {
        char *longer = format_text("%s %s", text, *word);
        free(text);
        text = longer;
    }
    return text;
}

static int open_recorder(struct recording *recording, const struct recorder_plan *plan,
                         struct option_error *error)
{
    struct recording_request *request = &recording->request;
    struct session *session = recording->session;
    /* The witness is forked before the recorder opens, and must not count as a user of the session either. */
    if (session)
        madvise(session, sizeof *session, MADV_DONTFORK);
    else if (!request->frequency_is_given)
        request->options.settings.frequency = OUTSIDE_DEFAULT_FREQUENCY;
    recording->doorbell = session ? &session->doorbell : &recording->own_doorbell;
    relay_start(recording->doorbell, !recording->process);
    if (recorder_open(&recording->recorder, session ? agent_source_create(session) : outside_source_create(),
                      plan))
        return 0;
    *error = recording->recorder.failure;
    return EXIT_RECORD_FAILED;
}

/* `error` says why there is no agent. Returns whether to record from outside instead. */
static bool may_do_without_agent(const struct recording_request *request, struct option_error *error)
{
    const char *need = option_that_needs_agent(&request->options);
    struct option_error cause = *error;
    if (need)
        option_error_set(error, "%s needs the agent, but %s", need, cause.text);
    return !need && request->sampler != SAMPLER_AGENT;
}

static bool can_preload(struct recording *recording, struct option_error *error)
{
    if (recording->request.sampler == SAMPLER_OUTSIDE)
        return option_error_set(error, OUTSIDE_WAS_CHOSEN);
    if (launch_find_agent(&recording->launch, error))
        return false;
    const char *reason = why_program_takes_no_agent(recording->launch.program, recording->launch.agent);
    if (reason)
        return option_error_set(
            error,
            "%s %s, and cannot load libljprof.so: use a build for its C library, linked dynamically, or "
            "record from outside",
            recording->launch.program, reason);
    return true;
}

static int start_command(struct recording *recording, struct recorder_plan *plan, char **words,
                         struct option_error *error)
{
    int status = launch_init(&recording->launch, words, error);
    if (status)
        return status;
    bool has_agent = can_preload(recording, error);
    if (!has_agent && !may_do_without_agent(&recording->request, error))
        return EXIT_RECORD_FAILED;
    recording->session = has_agent ? session_create(ORIGIN_RECORD, plan->options->settings.signal) : NULL;
    if (has_agent && !recording->session) {
        option_error_set(error, "cannot map shared memory: %s; check 'ulimit -v' and 'ipcs -l'",
                         strerror(errno));
        return EXIT_RECORD_FAILED;
    }
    plan->command = recording->command = join_words(words);
    plan->program = recording->launch.program;
    plan->agent = recording->launch.agent;
    status = open_recorder(recording, plan, error);
    if (status)
        return status;
    /* As a subreaper we keep orphans as descendants, so we see the last one exit, and Yama lets
     * us read them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    status = launch_child(&recording->launch, plan->options, recording->session, &recording->child, error);
    recording->recorder.plan.host = recording->child;
    if (status)
        recorder_close(&recording->recorder);
    return status;
}

static int start_attached(struct recording *recording, struct recorder_plan *plan, struct option_error *error)
{
    if (!process_runs(recording->process)) {
        option_error_set(error, "there is no process %d: 'pgrep -a NAME' lists the ids", recording->process);
        return EXIT_RECORD_FAILED;
    }
    /* A thread's id stands for its process. */
    recording->process = (pid_t)thread_status_number(recording->process, "Tgid:", 10);
    bool is_denied = false;
    if (recording->request.sampler == SAMPLER_OUTSIDE)
        option_error_set(error, OUTSIDE_WAS_CHOSEN);
    else
        recording->session = attach_to_process(recording->process, &is_denied, error);
    /* If there is an agent that we cannot reach, how to reach it is the more useful advice. */
    struct option_error ignored;
    if (!recording->session && !(may_do_without_agent(&recording->request, error) &&
                                 family_may_be_stopped(recording->process, is_denied ? &ignored : error)))
        return EXIT_RECORD_FAILED;
    plan->command = recording->command = process_command(recording->process);
    plan->host = recording->process;
    plan->only_host_family = plan->ends_when_deserted = plan->joins_running = true;
    return open_recorder(recording, plan, error);
}

int recording_start(struct recording *recording, const struct recording_request *request,
                    struct option_error *error)
{
    char **words = request->words;
    *recording = (struct recording){.request = *request, .process = words ? 0 : request->process};
    struct recorder_plan plan = {.options = &recording->request.options,
                                 .descriptor = -1,
                                 .may_stop_threads = request->sampler != SAMPLER_AGENT,
                                 .frequency_is_given = request->frequency_is_given};
    int status =
        words ? start_command(recording, &plan, words, error) : start_attached(recording, &plan, error);
    if (status)
        recording_deinit(recording);
    return status;
}

/* Returns whether any child is left. */
static bool reap(struct recording *recording)
{
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0) {
        if (ended == recording->child) {
            recording->child = 0;
            recording->status = status;
            recording->ended = monotonic_now();
        }
    }
    return ended == 0;
}

static bool has_processes(struct recording *recording)
{
    if (recording->process)
        return kill(recording->process, 0) == 0 || errno == EPERM ||
               recording->recorder.source->has_processes;
    bool has_children = reap(recording);
    recording->leaves_daemon =
        has_children && !recording->child && monotonic_now() > recording->ended + STRAGGLER_TIME;
    return has_children;
}

bool recording_step(struct recording *recording)
{
    if (!recorder_step(&recording->recorder))
        return false;
    bool had_command = recording->child;
    bool asks_to_end = relay_pass_on(recording->child);
    return has_processes(recording) && !(asks_to_end && !had_command);
}

bool recording_close(struct recording *recording)
{
    bool whole = recorder_close(&recording->recorder);
    /* This process reports the failure, so the agent must not. */
    uint32_t failed = RECORDER_FAILED;
    if (recording->session)
        atomic_compare_exchange_strong(&recording->session->recorder_state, &failed, RECORDER_ABSENT);
    return whole;
}

void recording_wait(struct recording *recording)
{
    while (recording->child) {
        uint32_t doorbell = *recording->doorbell;
        relay_pass_on(recording->child);
        if (!reap(recording))
            break;
        if (recording->child)
            session_sleep(recording->doorbell, doorbell, SECOND);
    }
}

void recording_deinit(struct recording *recording)
{
    if (recording->doorbell)
        relay_stop();
    if (recording->session)
        session_detach(recording->session);
    if (recording->recorder.source)
        recorder_deinit(&recording->recorder);
    launch_deinit(&recording->launch);
    free(recording->command);
}
