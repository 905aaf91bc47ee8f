#include "agent/lifecycle/startup.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/instruments/instruments.h"
#include "agent/lifecycle/builds.h"
#include "agent/lifecycle/control.h"
#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/life.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/lifecycle/recorder_spawn.h"
#include "agent/lifecycle/sandbox.h"
#include "agent/lifecycle/sessions.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/lifecycle/threads.h"
#include "agent/linking/next.h"
#include "agent/linking/redirect.h"
#include "agent/linking/sanitizers.h"
#include "agent/state/process.h"
#include "contract/session_segment.h"
#include "inspect/memory/own_modules.h"

#define UNPROFILED "; the program runs unprofiled"

static enum {
    DO_NOTHING,
    START_SAMPLING, /* the session is there already */
    START_RECORDER  /* a bare preload: make a session, and start a recorder for it */
} action_on_first_lua;

static struct recording_options options;
static struct option_error options_error;
static bool loaded;

/* Another thread may be reading the environment, so swap in a new array and never free the old one. */
static void export_session(const struct session *session)
{
    static char entry[sizeof SESSION_VARIABLE + SESSION_TOKEN_SIZE] = SESSION_VARIABLE "=";
    session_token(session, entry + sizeof SESSION_VARIABLE);
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof *variables);
    if (!variables)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], entry, sizeof SESSION_VARIABLE) != 0)
            variables[kept++] = environ[i];
    variables[kept] = entry;
    environ = variables;
}

static bool start_recorder(struct option_error *error)
{
    if (options_error.text[0]) {
        *error = options_error;
        return false;
    }
    struct session *session = recorder_link_create(ORIGIN_PRELOAD, options.settings.signal, error);
    pid_t recorder = session ? recorder_spawn(session, &options, -1, error) : -1;
    if (recorder >= 0) {
        /* The recorder starts up meanwhile. */
        builds_describe(session, options.layout);
        if (recorder_link_await_start(session, recorder, error)) {
            sessions_set_startup(session);
            export_session(session);
            return true;
        }
    }
    if (session)
        session_detach(session);
    return false;
}

static void on_first_lua(void)
{
    struct option_error error;
    bool ready = action_on_first_lua == START_SAMPLING || start_recorder(&error);
    action_on_first_lua = DO_NOTHING;
    if (ready)
        builds_describe(startup_session(), options.layout);
    if (!ready || !life_wake(startup_session()->signal, &error)) {
        identity_complain(error.text, UNPROFILED);
        return;
    }
    builds_await_maps(startup_session());
    threads_cover_all();
    instruments_update();
}

static void take_in_modules(void)
{
    if (!builds_scan())
        return;
    if (action_on_first_lua != DO_NOTHING) {
        on_first_lua();
    } else if (life_is_awake() && current_session()) {
        builds_describe(current_session(), options.layout);
        builds_await_maps(current_session());
    }
}

void startup_modules_changed(void)
{
    own_view.module_generation++;
    if (!loaded || (action_on_first_lua == DO_NOTHING && !life_is_awake()))
        return;
    int saved_errno = errno;
    if (life_lock(SECOND)) {
        take_in_modules();
        if (life_is_awake()) {
            redirect_new_modules();
            signals_recover_handler();
        }
        life_unlock();
    }
    errno = saved_errno;
}

/* The scan takes the loader's lock, which may have been inherited locked from another thread at a fork. */
void startup_look_for_lua(void)
{
    if (action_on_first_lua != DO_NOTHING && libc_is_single_threaded())
        startup_modules_changed();
}

static bool join(const char *token)
{
    struct session *session = sandbox_allows_session() ? session_join(token) : NULL;
    if (session && session->deserted) {
        session_detach(session);
        session = NULL;
    }
    if (!session)
        return false;
    sessions_set_startup(session);
    recorder_link_exec_over(session);
    return true;
}

static void choose_role(void)
{
    const char *token = secure_getenv(SESSION_VARIABLE);
    bool options_are_valid = agent_default_options(&options, &options_error);
    if (token && join(token)) {
        action_on_first_lua = START_SAMPLING;
    } else if (token && token[0] == ORIGIN_RECORD) {
        /* That recording is over, or out of reach. Nobody asked for another. */
    } else if (options_are_valid && options.paused) {
        struct session *session =
            recorder_link_create(ORIGIN_PAUSED, options.settings.signal, &options_error);
        action_on_first_lua = session ? START_SAMPLING : START_RECORDER;
        if (session) {
            sessions_set_startup(session);
            export_session(session);
        }
    } else if (identity_is_preloaded()) {
        action_on_first_lua = START_RECORDER;
    }
}

__attribute__((constructor)) static void on_load(int count, char **words)
{
    (void)count;
    int saved_errno = errno;
    next_resolve_all();
    own_modules_refresh(true);
    target_init_self(&own_view);
    sanitizers_bypass_in((vm_address)on_load);
    redirect_init();
    identity_init(libc_arguments(words));
    life_init();
    choose_role();
    loaded = true;
    startup_modules_changed();
    errno = saved_errno;
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    life_before_exit();
}
