#include "agent/lifecycle/control.h"

#include "agent/lifecycle/builds.h"
#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/life.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/lifecycle/recorder_spawn.h"
#include "agent/lifecycle/sandbox.h"
#include "agent/lifecycle/sessions.h"
#include "agent/lifecycle/threads.h"
#include "agent/linking/redirect.h"
#include "agent/state/counters.h"
#include "agent/state/process.h"
#include "agent/state/signal_mask.h"
#include "contract/option_text.h"
#include "inspect/layout/check_options.h"

#define PATIENCE (60 * SECOND)

bool agent_default_options(struct recording_options *options, struct option_error *error)
{
    recording_options_init(options);
    return recording_options_read_environment(options, error) && recording_options_check(options, error);
}

static bool is_recording(struct session *session)
{
    return session && session->epoch && session_recorder_lives(session, monotonic_now());
}

static bool start_locked(const struct recording_options *options, int output_descriptor,
                         struct option_error *error)
{
    if (is_recording(api_session()))
        return option_error_set(error, "already recording: stop that first");
    if (is_recording(startup_session()))
        return option_error_set(error,
                                "already being recorded by an ljprof command: run with LJPROF_PAUSED=1 or "
                                "--paused to leave starting to the program");
    enum signal_choice signal = life_is_awake() ? sampling_signal_choice() : options->settings.signal;
    if (signal == SIGNAL_PROF && options->settings.signal == SIGNAL_URG)
        return option_error_set(error,
                                "this process already samples with SIGPROF, and cannot change: ask for "
                                "URG in its first recording, or set LJPROF_SIGNAL=URG before it starts");
    sandbox_reconsider();
    struct session *session = sessions_prepare_api(signal, error);
    if (!session)
        return false;
    /* A recording whose duration has just run out is still being finished. */
    recorder_link_await_end(session);
    pid_t recorder =
        life_wake(signal, error) ? recorder_spawn(session, options, output_descriptor, error) : -1;
    if (recorder < 0)
        return false;
    builds_scan();
    builds_describe(session, options->layout);
    if (!recorder_link_await_start(session, recorder, error)) {
        sessions_follow_startup();
        return false;
    }
    builds_await_maps(session);
    redirect_new_modules();
    counters_reset();
    sessions_follow_api();
    threads_cover_all();
    return true;
}

bool agent_start(const struct recording_options *options, int output_descriptor, struct option_error *error)
{
    if (!recording_options_check(options, error))
        return false;
    redirect_prepare(identity_library_path());
    if (!life_lock(PATIENCE))
        return option_error_set(error, "another start or stop is under way");
    bool done = start_locked(options, output_descriptor, error);
    life_unlock();
    return done;
}

static bool stop_locked(struct option_error *error)
{
    if (!api_session() || current_session() != api_session())
        return option_error_set(error, is_recording(startup_session())
                                           ? "this recording was started from outside, and is stopped there"
                                           : "not recording: start first");
    threads_retire_here(false);
    bool whole = recorder_link_stop(api_session(), error);
    recorder_reap();
    sessions_follow_startup();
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
        builds_describe(current_session(), "");
    life_unlock();
}
