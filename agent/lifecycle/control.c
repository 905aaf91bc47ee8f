#include "agent/lifecycle/control.h"

#include "agent/interpose/redirect.h"
#include "agent/lifecycle/builds.h"
#include "agent/lifecycle/life.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/lifecycle/recorder_spawn.h"
#include "agent/lifecycle/sandbox.h"
#include "agent/lifecycle/startup.h"
#include "agent/lifecycle/threads.h"
#include "contract/option_text.h"
#include "contract/session_segment.h"
#include "inspect/layout/check_options.h"

#define PATIENCE (60 * SECOND)

/* The API records in a session of its own, so that each worker of a server can have its own capture. It is
 * kept for the next start. A forked child has its parent's for as long as that recording lasts. */
static struct session *own_session;
static uint32_t own_session_maker;
static bool started; /* and agent_stop has not been called since, though a duration may have run out */

bool agent_default_options(struct recording_options *options, struct option_error *error)
{
    recording_options_init(options);
    return recording_options_read_environment(options, error) && recording_options_check(options, error);
}

static bool is_recording(struct session *session)
{
    return session && session->epoch && session_recorder_lives(session, monotonic_now());
}

static void go_home(void)
{
    struct session *home = startup_session();
    if (home)
        builds_describe(home, "");
    agent.session = home;
}

static bool start_locked(const struct recording_options *options, int output_descriptor,
                         struct option_error *error)
{
    if (is_recording(own_session))
        return option_error_set(error, "already recording: stop that first");
    if (is_recording(startup_session()))
        return option_error_set(error, "already being recorded from outside: run with LJPROF_PAUSED=1 or "
                                       "--paused to leave starting to the program");
    sandbox_reconsider();
    if (!own_session || own_session_maker != agent.identity.pid) {
        struct session *session = recorder_link_create(ORIGIN_API, error);
        if (!session)
            return false;
        own_session = session;
        own_session_maker = agent.identity.pid;
    }
    /* A recording whose duration has just run out is still being finished. */
    recorder_link_await_end(own_session);
    pid_t recorder = life_wake(error) ? recorder_spawn(own_session, options, output_descriptor, error) : -1;
    if (recorder < 0)
        return false;
    builds_scan();
    builds_describe(own_session, options->layout);
    if (!recorder_link_await_start(own_session, recorder, error)) {
        go_home();
        return false;
    }
    builds_await_maps(own_session);
    redirect_all_modules();
    agent.counters = (struct agent_counters){0};
    agent.session = own_session;
    started = true;
    threads_cover_all();
    return true;
}

bool agent_start(const struct recording_options *options, int output_descriptor, struct option_error *error)
{
    if (!recording_options_check(options, error))
        return false;
    redirect_prepare();
    if (!life_lock(PATIENCE))
        return option_error_set(error, "another start or stop is under way");
    bool done = start_locked(options, output_descriptor, error);
    life_unlock();
    return done;
}

static bool stop_locked(struct option_error *error)
{
    if (!started)
        return option_error_set(error, is_recording(startup_session())
                                           ? "this recording was started from outside, and is stopped there"
                                           : "not recording: start first");
    started = false;
    threads_retire_here();
    bool whole = recorder_link_stop(own_session, error);
    recorder_reap();
    go_home();
    threads_follow_here();
    return whole;
}

bool agent_stop(struct option_error *error)
{
    if (!life_lock(PATIENCE))
        return option_error_set(error, "another start or stop is under way");
    bool done = stop_locked(error);
    life_unlock();
    return done;
}

void agent_find_builds(void)
{
    if (!life_lock(SECOND))
        return;
    if (builds_scan())
        builds_describe(agent.session, "");
    life_unlock();
}

void agent_control_after_fork(void)
{
    if (!own_session || own_session->epoch)
        return;
    go_home();
    session_detach(own_session);
    own_session = NULL;
    started = false;
}
