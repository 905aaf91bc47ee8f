#include "cli/sources/agent/agent_source.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "cli/sources/agent/notices.h"
#include "contract/session_segment.h"
#include "symbolize/interpreter/analysis.h"
#include "symbolize/process/procfs.h"

#define GUARDIAN_PATIENCE (40 * MILLISECOND)
#define ADOPTION_TIME (50 * MILLISECOND)
/* A program that is being execed joins the session within this time, if ever. */
#define EXEC_PATIENCE (2 * SECOND)

static void announce(struct agent_source *agent, enum recorder_state state, const char *failure)
{
    struct session *session = agent->session;
    if (state == RECORDER_FAILED)
        (void)snprintf(session->message, sizeof session->message, "%s", failure);
    session->recorder_state = state;
    session_wake(&session->news);
}

static void poll_probe(struct agent_source *agent, bool wait)
{
    if (!agent->probe.child || !perf_probe_poll(&agent->probe, wait))
        return;
    agent->session->perf_ready = !agent->probe.error;
}

/* The analysis runs on a copy, which no agent can change meanwhile. */
static void take_build(struct agent_source *agent, uint8_t index)
{
    struct session_build *shared = &agent->session->builds[index];
    struct stored_build *stored = store_map_build(agent->session, index);
    if (!stored)
        return;
    struct known_build *build = allocate(1, sizeof *build);
    struct vm_description *description = &build->description;
    *description = stored->description;
    description->problem[sizeof description->problem - 1] = '\0';
    if (shared->state == BUILD_DESCRIBED) {
        bool analysed = description->layout.features & VM_FEATURE_LUA_STACKS &&
                        interpreter_analyse(description, &build->map);
        if (analysed)
            stored->map = build->map;
        poll_probe(agent, false);
        shared->state = analysed ? BUILD_ANALYSED : BUILD_UNANALYSABLE;
        session_wake(&agent->session->news);
    }
    if (description->problem[0])
        agent->build_problems[index] = copy_text(description->problem);
    else if (shared->state == BUILD_UNANALYSABLE)
        agent->build_problems[index] = copy_text(
            "the code of this LuaJIT's interpreter could not be analysed, so interpreted Lua frames "
            "are unknown: please report that, with the output of 'ljprof doctor'");
    build->index = index;
    build->can_walk = shared->state == BUILD_ANALYSED;
    build->map = stored->map;
    store_unmap_build(agent->session, stored);
    sink_add_build(agent->source.sink, build);
    agent->builds_taken[index] = true;
    free(build);
}

static void take_new_builds(struct agent_source *agent)
{
    for (uint8_t i = 0; i < SESSION_MAX_BUILDS && agent->session->builds[i].key; i++)
        if (!agent->builds_taken[i] && agent->session->builds[i].state != BUILD_EMPTY)
            take_build(agent, i);
}

static bool choose_timer(struct agent_source *agent, struct option_error *error)
{
    const struct recording_settings *settings = &agent->source.plan->options->settings;
    agent->session->perf_ready = false;
    if (settings->timer == TIMER_POSIX || settings->mode == SAMPLING_ALLOC)
        return true;
    perf_probe_start(&agent->probe);
    poll_probe(agent, agent->source.plan->joins_running || settings->timer == TIMER_PERF);
    if (settings->timer != TIMER_PERF || !agent->probe.error)
        return true;
    char *denial = perf_denial_text(agent->probe.error);
    option_error_set(error, "the perf timer cannot be used: %s. Or leave the timer at auto", denial);
    free(denial);
    return false;
}

static void prepare_session(struct agent_source *agent)
{
    struct session *session = agent->session;
    /* The recorder's own children must not count among the session's processes. */
    madvise(session, sizeof *session, MADV_DONTFORK);
    session->epoch = 0;
    session->heartbeat = monotonic_now();
    session->recorder_pid = getpid();
    session->recorder_pid_namespace = pid_namespace_of(0);
    session->settings = agent->source.plan->options->settings;
    session->deserted = false;
    session->lost = 0;
    if (session->last_epoch)
        session->problems &= PROBLEM_NO_UNWINDER | PROBLEM_TOO_MANY_BUILDS;
    session->last_epoch = session->last_epoch % INT32_MAX + 1;
    rings_init(&agent->rings, agent->source.sink, session, &agent->source.plan->options->settings,
               session->last_epoch, agent->source.plan->only_host_family ? agent->source.plan->host : 0);
}

/* The kernel lowers its limit by itself when perf's interrupts take long. */
static void check_throttle(struct agent_source *agent, uint64_t now)
{
    if (now < agent->next_throttle_check)
        return;
    agent->next_throttle_check = now + SECOND;
    long limit = kernel_setting("perf_event_max_sample_rate");
    agent->session->perf_is_throttled =
        limit > 0 && limit < (long)agent->source.plan->options->settings.frequency;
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

/* A program that is joining either sees `deserted`, or is seen by the second check. */
static bool is_deserted(struct agent_source *agent, uint64_t now)
{
    struct session *session = agent->session;
    if (!agent->source.plan->ends_when_deserted || has_processes(session, now))
        return false;
    session->deserted = true;
    session->deserted = !has_processes(session, now);
    return session->deserted;
}

/* An agent that starts a recording itself adopts its threads a moment after the recorder is ready. */
static void look_for_idle_threads(struct agent_source *agent, uint64_t now)
{
    if (!agent->source.plan->joins_running || now < agent->next_thread_search)
        return;
    agent->next_thread_search = agent->next_thread_search ? UINT64_MAX : now + ADOPTION_TIME;
    rings_watch_idle_threads(&agent->rings, agent->source.plan->host);
}

static bool open_source(struct source *source, struct option_error *error)
{
    struct agent_source *agent = (struct agent_source *)source;
    prepare_session(agent);
    agent->rings.missed = agent->missed = missed_time_create(source->sink, agent->session, &agent->clock.feed,
                                                             &source->plan->options->settings);
    if (source->plan->options->settings.signal == SIGNAL_URG && agent->session->signal != SIGNAL_URG)
        return option_error_set(error,
                                "process %d samples with SIGPROF, and cannot change: start it with 'ljprof "
                                "record --paused --signal URG', or record it with --sampler outside",
                                source->plan->host);
    return choose_timer(agent, error);
}

static void begin(struct source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    take_new_builds(agent);
    agent->session->heartbeat = monotonic_now();
    agent->session->epoch = agent->rings.epoch;
    announce(agent, RECORDER_RUNNING, "");
}

static const char *timer_name(const struct agent_source *agent)
{
    if (agent->clock.feed.has_sampled)
        return "ptrace";
    return notices_timer_is_posix(agent) || agent->source.plan->options->settings.mode == SAMPLING_ALLOC
               ? "posix"
               : "perf";
}

static void update_source(struct agent_source *agent)
{
    struct source *source = &agent->source;
    source->has_new_description |= timer_name(agent) != agent->timer;
    agent->timer = timer_name(agent);
    source->has_seen_lua = agent->session->lua_seen;
    source->explains_loss = agent->session->problems & (PROBLEM_NO_FREE_RING | PROBLEM_NO_MEMORY);
    source->has_processes = rings_have_streams(&agent->rings);
    uint64_t lost = atomic_exchange(&agent->session->lost, 0);
    source->sink->news.counts.lost += lost;
    if (lost)
        missed_time_forgive(agent->missed);
    missed_time_settle(agent->missed);
}

static bool collect(struct source *source, uint64_t now)
{
    struct agent_source *agent = (struct agent_source *)source;
    struct session *session = agent->session;
    agent->doorbell = session->doorbell;
    agent->flushes_wanted = session->flushes_wanted;
    session->heartbeat = now;
    poll_probe(agent, false);
    take_new_builds(agent);
    if (session->stop_wanted || is_deserted(agent, now))
        return false;

    look_for_idle_threads(agent, now);
    agent->rings.clock = notices_timer_is_posix(agent) ? &agent->clock : NULL;
    if (agent->clock.is_started || notices_want_outside_clock(agent))
        outside_clock_tend(&agent->clock, source, session, now);
    check_throttle(agent, now);
    missed_time_read_clocks(agent->missed, now);
    rings_drain(&agent->rings, now);
    /* Its last samples may have come to a ring that had been drained already. */
    if (missed_time_has_leavers(agent->missed))
        rings_drain(&agent->rings, now);
    update_source(agent);
    /* Nobody waits for a detached recorder, so the capture may be read as soon as a process has gone. */
    source->wants_flush = agent->flushes_wanted != agent->flushes_done && session->leaving;
    return true;
}

static void confirm_flushes(struct source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    if (agent->flushes_done == agent->flushes_wanted)
        return;
    agent->session->flushes_done = agent->flushes_done = agent->flushes_wanted;
    session_wake(&agent->session->news);
}

static void await_doorbell(struct source *source, uint64_t nanoseconds)
{
    struct agent_source *agent = (struct agent_source *)source;
    if (agent->probe.child && nanoseconds > MILLISECOND)
        nanoseconds = MILLISECOND;
    /* The guardian cannot ring the doorbell, and its socket buffer is small, so poll. */
    if (agent->clock.is_started && nanoseconds > GUARDIAN_PATIENCE)
        nanoseconds = GUARDIAN_PATIENCE;
    session_sleep(&agent->session->doorbell, agent->doorbell, nanoseconds);
}

static void finish(struct source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    struct session *session = agent->session;
    missed_time_read_clocks(agent->missed, 0);
    session->epoch = 0;
    session->recorder_state = RECORDER_ENDING;
    session->heartbeat = monotonic_now();
    poll_probe(agent, false);
    take_new_builds(agent);
    if (agent->clock.is_started)
        outside_feed_finish(&agent->clock.feed);
    agent->has_finished = true;
    rings_drain_last(&agent->rings);
    update_source(agent);
    session->heartbeat = monotonic_now();
}

static void close_source(struct source *source, const char *failure)
{
    struct agent_source *agent = (struct agent_source *)source;
    if (agent->clock.is_started)
        outside_feed_close(&agent->clock.feed);
    rings_deinit(&agent->rings);
    agent->session->stop_wanted = false;
    announce(agent, *failure ? RECORDER_FAILED : RECORDER_ABSENT, failure);
}

static void destroy(struct source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    for (size_t i = 0; i < SESSION_MAX_BUILDS; i++)
        free(agent->build_problems[i]);
    outside_feed_deinit(&agent->clock.feed);
    if (agent->missed)
        missed_time_destroy(agent->missed);
    free(agent);
}

static void define_owners(struct source *source)
{
    struct agent_source *agent = (struct agent_source *)source;
    rings_define_owners(&agent->rings);
    outside_feed_define_owners(&agent->clock.feed);
}

static void describe(const struct source *source, struct capture_header *header)
{
    const struct agent_source *agent = (const struct agent_source *)source;
    bool is_ticked = notices_timer_is_posix(agent) && !agent->clock.feed.has_sampled;
    unsigned ceiling = scheduler_frequency();
    header->true_frequency_hz =
        is_ticked && ceiling < header->frequency_hz ? ceiling : notices_throttled_frequency(agent);
    header->timer = timer_name(agent);
}

struct source *agent_source_create(struct session *session)
{
    static const struct source_kind kind = {.open = open_source,
                                            .begin = begin,
                                            .collect = collect,
                                            .end_step = confirm_flushes,
                                            .sleep = await_doorbell,
                                            .finish = finish,
                                            .close = close_source,
                                            .destroy = destroy,
                                            .define_owners = define_owners,
                                            .describe = describe,
                                            .each_notice = notices_each,
                                            .explain_emptiness = notices_explain_emptiness};
    struct agent_source *agent = allocate(1, sizeof *agent);
    agent->source.kind = &kind;
    agent->session = session;
    return &agent->source;
}
