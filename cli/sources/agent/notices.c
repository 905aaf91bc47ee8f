#include "cli/sources/agent/notices.h"

#include <stdlib.h>

#include "base/allocate.h"
#include "cli/sources/agent/missing_agent.h"

#define PERF_FAILED_IN_PROGRAM                                                                               \
    "the program could not open a perf event; allow it perf_event_open, a free descriptor and a page of "    \
    "'ulimit -l' a thread"

static const struct {
    enum session_problem problem;
    const char *text;
} problem_texts[] = {
    {PROBLEM_NO_TIMER,
     "some threads have no samples, because the kernel refused them a timer: raise 'ulimit -i'"},
    {PROBLEM_NO_UNWINDER,
     "native frames are unknown, because the program could not load libunwind.so.8: install "
     "libunwind8 where it runs"},
    {PROBLEM_TOO_MANY_BUILDS,
     "some Lua stacks are missing, because there are more builds of LuaJIT than ljprof "
     "can follow (4 in a process, 16 in all): record them apart"},
    {PROBLEM_EXEC_AS_OTHER_USER,
     "a process changed its user and then started a program, which may not join this "
     "recording and is missing: run ljprof as that user"},
    {PROBLEM_SIGNAL_SHARED, "the program has its own use for the sampling signal, and a thread was not "
                            "sampled while one of those was pending: choose the other signal with --signal"},
    {PROBLEM_EVENTS_LOST, "some trace aborts or zone ends were lost: raise --buffer-size"},
    {PROBLEM_NO_LUA_API, "a LuaJIT does not export the Lua API, so --mode alloc, --precise, --jit-events, "
                         "--perf-map and --jitdump "
                         "cannot reach it: link the program with -rdynamic"},
    {PROBLEM_NO_MEMORY, "samples were lost, because a buffer could not be mapped: raise 'ulimit -v' or "
                        "'ulimit -l', or lower --buffer-size"},
    {PROBLEM_NO_ROOM_TO_JOIN, "a program ran unprofiled, because its 'ulimit -v' left no room to attach the "
                              "buffers: set that limit before ljprof starts, which then makes them smaller"},
    {PROBLEM_NO_FREE_RING,
     "samples were lost, because more threads were busy at once than there are buffers: a "
     "smaller --buffer-size gives more of them"},
};

bool notices_timer_is_posix(const struct agent_source *agent)
{
    const struct recording_settings *settings = &agent->source.plan->options->settings;
    const struct ring_counts *counts = &agent->source.sink->total.counts;
    return settings->mode != SAMPLING_ALLOC && (settings->timer == TIMER_POSIX || agent->probe.error ||
                                                counts->posix_signals > counts->perf_signals);
}

bool notices_want_outside_clock(const struct agent_source *agent)
{
    const struct recorder_plan *plan = agent->source.plan;
    return plan->may_stop_threads && plan->options->settings.timer == TIMER_AUTO &&
           notices_timer_is_posix(agent);
}

static void visit_and_free(notice_visitor *visit, void *context, enum capture_notice_level level, char *text)
{
    visit(context, level, text);
    free(text);
}

static char *timer_text(const struct agent_source *agent)
{
    const struct recording_settings *settings = &agent->source.plan->options->settings;
    char *cause = NULL;
    if (settings->timer == TIMER_POSIX)
        cause = copy_text("that is what --timer posix does; --timer auto avoids it");
    else
        cause = agent->probe.error ? perf_denial_text(agent->probe.error) : copy_text(PERF_FAILED_IN_PROGRAM);
    char *text =
        format_text("stacks are taken only at the scheduler's tick, at most %u Hz, so a loop with a fixed "
                    "period or one that sleeps (a game's frames) may get wrong shares: %s",
                    scheduler_frequency(), cause);
    free(cause);
    return text;
}

static void tell_of_tick(const struct agent_source *agent, notice_visitor *visit, void *context)
{
    const struct outside_feed *feed = &agent->clock.feed;
    bool is_any_at_risk =
        outside_clock_warn(&agent->clock, agent->source.plan->options->settings.frequency, visit, context);
    for (size_t i = 0; i < feed->refusals.count; i++)
        visit_and_free(visit, context, CAPTURE_WARNING,
                       format_text("stops from outside cannot stand in for the perf timer, because %s",
                                   feed->refusals.items[i]));
    if (feed->has_sampled) {
        char *cause =
            agent->probe.error ? perf_denial_text(agent->probe.error) : copy_text(PERF_FAILED_IN_PROGRAM);
        visit_and_free(
            visit, context, CAPTURE_NOTE,
            format_text("threads were stopped from outside, which costs more than the perf timer: %s",
                        cause));
        free(cause);
    }
    if (is_any_at_risk || !notices_want_outside_clock(agent) || (agent->has_finished && !feed->has_sampled))
        visit_and_free(visit, context, CAPTURE_WARNING, timer_text(agent));
}

uint32_t notices_throttled_frequency(const struct agent_source *agent)
{
    const struct ring_counts *counts = &agent->source.sink->total.counts;
    uint64_t due = counts->perf_signals + counts->held_back;
    if (counts->held_back <= due / 10)
        return 0;
    return (uint32_t)(agent->source.plan->options->settings.frequency * counts->perf_signals / due) + 1;
}

/* The text holds no measured figure, or each flush would add another notice. */
static void tell_of_throttling(const struct agent_source *agent, notice_visitor *visit, void *context)
{
    char *cause =
        agent->session->perf_is_throttled
            ? copy_text("kernel.perf_event_max_sample_rate is below -F; raise the one, or lower the other")
            : copy_text("the kernel held signals back, or the program blocks them for short times; lower -F");
    visit_and_free(visit, context, CAPTURE_WARNING,
                   format_text("the perf timer gave fewer stacks than asked for, so each weighs more "
                               "('ljprof info' has the true rate): %s",
                               cause));
    free(cause);
}

static char *missed_time_text(const struct agent_source *agent, enum frame_marker marker)
{
    const char *frame = frame_marker_name(marker);
    const char *signal = signal_choice_name(agent->session->signal);
    switch (marker) {
    case MARKER_MISSED_BLOCKED:
        return format_text(
            "%s is CPU time of threads that had %s blocked where the agent could not undo that, as in a long "
            "signal handler, or before LuaJIT was loaded: --sampler outside needs no signal",
            frame, signal);
    case MARKER_MISSED_HANDLER:
        return format_text("%s is CPU time after the program replaced the handler of %s behind the agent's "
                           "back: --sampler outside needs no signal",
                           frame, signal);
    case MARKER_MISSED_THREAD:
        return format_text("%s is CPU time of threads that were not started through pthread_create, and had "
                           "no timer yet: --sampler outside sees every thread",
                           frame);
    case MARKER_MISSED_BETWEEN_TICKS:
        return format_text("%s is CPU time that no timer signal followed, as when threads run only in short "
                           "bursts, are slow to notice that a recording has begun, or are in a long system "
                           "call when it ends: %s",
                           frame,
                           notices_timer_is_posix(agent) || agent->session->problems & PROBLEM_PERF_DENIED
                               ? "allow the perf timer, and give --timer perf"
                               : "a longer recording makes it a smaller share");
    default:
        return format_text("%s is CPU time that no sample stands for, mostly that of starting and ending "
                           "threads, or of threads that had ended when ljprof looked: try --sampler outside",
                           frame);
    }
}

static void tell_of_missed_time(const struct agent_source *agent, notice_visitor *visit, void *context)
{
    /* 20 ms, and half a percent. */
    uint64_t least =
        agent->source.plan->options->settings.frequency / 50 + agent->source.sink->total.weight / 200;
    for (enum frame_marker marker = MARKER_MISSED_BLOCKED; marker <= MARKER_MISSED_OTHER; marker++)
        if (missed_time_total(agent->missed, marker) > least)
            visit_and_free(visit, context, CAPTURE_WARNING, missed_time_text(agent, marker));
}

void notices_each(const struct source *source, notice_visitor *visit, void *context)
{
    const struct agent_source *agent = (const struct agent_source *)source;
    uint32_t problems = agent->session->problems;
    if (notices_timer_is_posix(agent))
        tell_of_tick(agent, visit, context);
    else if (problems & PROBLEM_PERF_DENIED && agent->source.sink->total.counts.posix_signals)
        visit(context, CAPTURE_NOTE,
              "some threads were sampled at the scheduler's tick only: " PERF_FAILED_IN_PROGRAM);
    if (notices_throttled_frequency(agent))
        tell_of_throttling(agent, visit, context);
    tell_of_missed_time(agent, visit, context);
    for (size_t i = 0; i < COUNT_OF(problem_texts); i++)
        if (problems & problem_texts[i].problem)
            visit(context, CAPTURE_WARNING, problem_texts[i].text);
    for (size_t i = 0; i < SESSION_MAX_BUILDS; i++)
        if (agent->build_problems[i])
            visit(context, CAPTURE_WARNING, agent->build_problems[i]);
    if (agent->source.sink->total.damaged)
        visit(context, CAPTURE_WARNING,
              "some records were damaged in shared memory and are left out: check the "
              "program for stray writes");
}

char *notices_explain_emptiness(const struct source *source)
{
    const struct agent_source *agent = (const struct agent_source *)source;
    const struct session *session = agent->session;
    char *text = NULL;
    if (!session->programs && agent->source.plan->program)
        text = explain_missing_agent(agent->source.plan->program, agent->source.plan->agent);
    else if (!session->builds[0].key)
        text =
            copy_text("no LuaJIT was found in the program or its children: 'ljprof doctor -- COMMAND' says "
                      "more; for a child that is linked statically or with musl, or whose environment was "
                      "cleared, give --sampler outside");
    else if (agent->source.plan->options->settings.mode == SAMPLING_ALLOC)
        text = copy_text(
            "the program allocated too little for a sample: run it longer, or lower --alloc-interval");
    else if (agent->source.plan->joins_running)
        text = copy_text(
            "the run was too short, or the program only waited. A thread that is running already notices a "
            "recording only after 20 ms of its own CPU time: record for longer, give --sampler outside, or "
            "see the waiting with --mode wall");
    else
        text = copy_text(
            "the run was too short, or the program only waited: run it longer, raise -F, or see the "
            "waiting with --mode wall");
    return text;
}
