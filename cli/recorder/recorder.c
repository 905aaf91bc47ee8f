#include "cli/recorder/recorder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/allocate.h"
#include "cli/recorder/captures.h"
#include "cli/recorder/rotation_hook.h"
#include "contract/session_segment.h"
#include "symbolize/interpreter/analysis.h"

#define LONGEST_SLEEP (100 * MILLISECOND)
#define ADOPTION_TIME (50 * MILLISECOND)
#define FLUSH_INTERVAL SECOND
/* A program that is being loaded joins within this time, if ever. */
#define EXEC_PATIENCE (2 * SECOND)

static void announce(struct recorder *recorder, enum recorder_state state)
{
    struct session *session = recorder->session;
    if (state == RECORDER_FAILED)
        (void)snprintf(session->message, sizeof session->message, "%s", recorder->failure.text);
    session->recorder_state = state;
    session_wake(&session->news);
}

static void poll_probe(struct recorder *recorder, bool wait)
{
    if (!recorder->probe.child || !perf_probe_poll(&recorder->probe, wait))
        return;
    recorder->session->perf_ready = !recorder->probe.error;
    if (recorder->probe.error && recorder->writer)
        captures_describe(recorder);
}

/* The analysis runs on a copy, which no agent can change meanwhile. */
static void take_build(struct recorder *recorder, uint8_t index)
{
    struct session_build *shared = &recorder->session->builds[index];
    struct vm_description *description = copy_bytes(&shared->description, sizeof *description);
    description->problem[sizeof description->problem - 1] = '\0';
    if (shared->state == BUILD_DESCRIBED) {
        struct interpreter_map *map = allocate(1, sizeof *map);
        bool analysed =
            description->layout.features & VM_FEATURE_LUA_STACKS && interpreter_analyse(description, map);
        if (analysed)
            shared->map = *map;
        free(map);
        poll_probe(recorder, false);
        shared->state = analysed ? BUILD_ANALYSED : BUILD_UNANALYSABLE;
        session_wake(&recorder->session->news);
    }
    if (description->problem[0])
        recorder->build_problems[index] = copy_text(description->problem);
    else if (shared->state == BUILD_UNANALYSABLE)
        recorder->build_problems[index] = copy_text(
            "the code of this LuaJIT's interpreter could not be analysed, so interpreted Lua frames "
            "are unknown: please report that, with the output of 'ljprof doctor'");
    decoder_add_vm_build(recorder->rings.decoder, index, description);
    recorder->builds_taken[index] = true;
    free(description);
}

static void take_new_builds(struct recorder *recorder)
{
    for (uint8_t i = 0; i < SESSION_MAX_BUILDS && recorder->session->builds[i].key; i++)
        if (!recorder->builds_taken[i] && recorder->session->builds[i].state != BUILD_EMPTY)
            take_build(recorder, i);
}

static bool choose_timer(struct recorder *recorder)
{
    const struct recording_settings *settings = &recorder->plan.options->settings;
    recorder->session->perf_ready = false;
    if (settings->timer == TIMER_POSIX || settings->mode == SAMPLING_ALLOC)
        return true;
    perf_probe_start(&recorder->probe);
    poll_probe(recorder, recorder->plan.joins_running || settings->timer == TIMER_PERF);
    if (settings->timer != TIMER_PERF || !recorder->probe.error)
        return true;
    char *denial = perf_denial_text(recorder->probe.error);
    option_error_set(&recorder->failure, "the perf timer cannot be used: %s. Or leave the timer at auto",
                     denial);
    free(denial);
    return false;
}

static void prepare_session(struct recorder *recorder)
{
    struct session *session = recorder->session;
    /* The recorder's own children must not count among the session's processes. */
    madvise(session, sizeof *session, MADV_DONTFORK);
    session->epoch = 0;
    session->heartbeat = monotonic_now();
    session->recorder_pid = getpid();
    session->recorder_pid_namespace = pid_namespace_of(0);
    session->settings = recorder->plan.options->settings;
    session->deserted = false;
    session->lost = 0;
    if (session->last_epoch)
        session->problems &= PROBLEM_NO_UNWINDER | PROBLEM_TOO_MANY_BUILDS;
    session->last_epoch = session->last_epoch % INT32_MAX + 1;
    rings_init(&recorder->rings, session, &recorder->plan.options->settings, session->last_epoch,
               recorder->plan.only_host_family ? recorder->plan.host : 0);
}

bool recorder_open(struct recorder *recorder, struct session *session, const struct recorder_plan *plan)
{
    const struct recording_options *options = plan->options;
    *recorder = (struct recorder){.plan = *plan, .session = session};
    output_init(&recorder->output, options->output);
    prepare_session(recorder);
    if (!choose_timer(recorder) || !captures_begin(recorder)) {
        rings_deinit(&recorder->rings);
        announce(recorder, RECORDER_FAILED);
        return false;
    }
    if (options->on_rotate[0])
        recorder->hook = rotation_hook_create(options->on_rotate);
    take_new_builds(recorder);
    recorder->start = monotonic_now();
    session->heartbeat = recorder->start;
    recorder->next_flush = recorder->start + FLUSH_INTERVAL;
    recorder->next_rotation = options->rotate_milliseconds
                                  ? recorder->start + options->rotate_milliseconds * MILLISECOND
                                  : UINT64_MAX;
    recorder->end = options->duration_milliseconds
                        ? recorder->start + options->duration_milliseconds * MILLISECOND
                        : UINT64_MAX;
    session->epoch = recorder->rings.epoch;
    announce(recorder, RECORDER_RUNNING);
    return true;
}

static bool has_processes(struct session *session, uint64_t now)
{
    struct shmid_ds status;
    uint32_t leaving = session->leaving;
    if (shmctl(session->id, IPC_STAT, &status) != 0)
        return false;
    return status.shm_nattch > 1 + (shmatt_t)leaving ||
           (session->execs_pending && now < session->last_exec + EXEC_PATIENCE);
}

/* A program that joins sees the mark, or else is seen by the second look. */
static bool is_deserted(struct recorder *recorder, uint64_t now)
{
    struct session *session = recorder->session;
    if (!recorder->plan.ends_when_deserted || has_processes(session, now))
        return false;
    session->deserted = true;
    session->deserted = !has_processes(session, now);
    return session->deserted;
}

static void flush_now(struct recorder *recorder)
{
    captures_flush(recorder);
    recorder->next_flush = monotonic_now() + FLUSH_INTERVAL;
}

static void rotate(struct recorder *recorder, uint64_t now)
{
    uint64_t interval = recorder->plan.options->rotate_milliseconds * MILLISECOND;
    recorder->next_rotation += ((now - recorder->next_rotation) / interval + 1) * interval;
    captures_end(recorder);
    captures_begin(recorder);
}

/* An agent that starts a recording itself adopts its threads a moment after the recorder is ready. */
static void look_for_idle_threads(struct recorder *recorder, uint64_t now)
{
    if (!recorder->plan.joins_running || now < recorder->next_thread_search)
        return;
    recorder->next_thread_search = recorder->next_thread_search ? UINT64_MAX : now + ADOPTION_TIME;
    rings_watch_idle_threads(&recorder->rings, recorder->plan.host);
}

bool recorder_step(struct recorder *recorder)
{
    struct session *session = recorder->session;
    uint64_t now = monotonic_now();
    recorder->doorbell = session->doorbell;
    uint32_t flushes_wanted = session->flushes_wanted;
    session->heartbeat = now;
    poll_probe(recorder, false);
    take_new_builds(recorder);
    if (session->stop_wanted || now >= recorder->end || is_deserted(recorder, now))
        return false;

    look_for_idle_threads(recorder, now);
    rings_drain(&recorder->rings, now);
    bool is_asked = flushes_wanted != recorder->flushes_wanted;
    captures_tend(recorder);
    /* Nobody waits for a detached recorder, so the capture may be read as soon as a process has gone. */
    if (now >= recorder->next_flush || (is_asked && session->leaving))
        flush_now(recorder);
    if (is_asked) {
        session->flushes_done = recorder->flushes_wanted = flushes_wanted;
        session_wake(&session->news);
    }
    if (now >= recorder->next_rotation)
        rotate(recorder, now);
    /* A later capture may fare better. */
    return !recorder->failure.text[0] || recorder->next_rotation != UINT64_MAX;
}

/* A short program gives little time to look at it, so the first steps come quickly. */
void recorder_sleep(struct recorder *recorder)
{
    uint64_t now = monotonic_now();
    uint64_t pause = recorder->probe.child ? MILLISECOND : 2 * MILLISECOND + (now - recorder->start) / 2;
    uint64_t until = now + (pause < LONGEST_SLEEP ? pause : LONGEST_SLEEP);
    until = until < recorder->end ? until : recorder->end;
    until = until < recorder->next_rotation ? until : recorder->next_rotation;
    until = until < recorder->rings.next_wall_look ? until : recorder->rings.next_wall_look;
    if (until > now)
        session_sleep(&recorder->session->doorbell, recorder->doorbell, until - now);
}

bool recorder_close(struct recorder *recorder)
{
    struct session *session = recorder->session;
    session->epoch = 0;
    session->recorder_state = RECORDER_ENDING;
    session->heartbeat = recorder->end = monotonic_now();
    poll_probe(recorder, false);
    take_new_builds(recorder);
    rings_drain_last(&recorder->rings);
    session->heartbeat = monotonic_now();
    captures_tend(recorder);
    captures_end(recorder);
    rings_deinit(&recorder->rings);
    session->stop_wanted = false;
    bool failed = recorder->failure.text[0];
    announce(recorder, failed ? RECORDER_FAILED : RECORDER_ABSENT);
    return !failed;
}

void recorder_deinit(struct recorder *recorder)
{
    if (recorder->hook)
        rotation_hook_destroy(recorder->hook);
    output_deinit(&recorder->output);
    for (size_t i = 0; i < SESSION_MAX_BUILDS; i++)
        free(recorder->build_problems[i]);
}
