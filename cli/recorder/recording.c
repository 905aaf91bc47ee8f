#include "cli/recorder/recording.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/recorder/relay.h"
#include "cli/sources/agent/agent_source.h"
#include "cli/sources/agent/attach.h"
#include "cli/sources/processes.h"
#include "contract/session_segment.h"

/* The last of a pipeline often end just after the command. */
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
    /* The witness is forked before the recorder opens, and must not count as a user of the session either. */
    madvise(recording->session, sizeof *recording->session, MADV_DONTFORK);
    relay_start(&recording->session->doorbell, !recording->process);
    if (recorder_open(&recording->recorder, agent_source_create(recording->session), plan))
        return 0;
    *error = recording->recorder.failure;
    return EXIT_RECORD_FAILED;
}

static int start_command(struct recording *recording, struct recorder_plan *plan, char **words,
                         struct option_error *error)
{
    int status = launch_init(&recording->launch, words, error);
    if (status)
        return status;
    recording->session = session_create(ORIGIN_RECORD, plan->options->settings.signal);
    if (!recording->session) {
        option_error_set(error, "cannot map shared memory: %s; check 'ulimit -v' and 'ipcs -l'",
                         strerror(errno));
        return EXIT_RECORD_FAILED;
    }
    plan->command = recording->command = join_words(words);
    plan->program = recording->launch.program;
    status = open_recorder(recording, plan, error);
    if (status)
        return status;
    /* Orphans stay descendants: that tells when the last has ended, and lets Yama allow reading them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    status = launch_child(&recording->launch, plan->options, recording->session, &recording->child, error);
    recording->recorder.plan.host = recording->child;
    if (status)
        recorder_close(&recording->recorder);
    return status;
}

static int start_attached(struct recording *recording, struct recorder_plan *plan, struct option_error *error)
{
    recording->session = attach_to_process(recording->process, error);
    if (!recording->session)
        return EXIT_RECORD_FAILED;
    plan->command = recording->command = process_command(recording->process);
    plan->host = recording->process;
    plan->only_host_family = plan->ends_when_deserted = plan->joins_running = true;
    return open_recorder(recording, plan, error);
}

int recording_start(struct recording *recording, const struct recording_options *options, int descriptor,
                    char **words, pid_t process, struct option_error *error)
{
    *recording = (struct recording){.process = words ? 0 : process};
    struct recorder_plan plan = {.options = options, .descriptor = descriptor};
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
    /* The failure is this process's to tell, not the agent's. */
    uint32_t failed = RECORDER_FAILED;
    atomic_compare_exchange_strong(&recording->session->recorder_state, &failed, RECORDER_ABSENT);
    return whole;
}

void recording_wait(struct recording *recording)
{
    while (recording->child) {
        uint32_t doorbell = recording->session->doorbell;
        relay_pass_on(recording->child);
        if (!reap(recording))
            break;
        if (recording->child)
            session_sleep(&recording->session->doorbell, doorbell, SECOND);
    }
}

void recording_deinit(struct recording *recording)
{
    if (recording->session) {
        relay_stop();
        session_detach(recording->session);
    }
    if (recording->recorder.source)
        recorder_deinit(&recording->recorder);
    launch_deinit(&recording->launch);
    free(recording->command);
}
