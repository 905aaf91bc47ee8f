#include "agent/lifecycle/sessions.h"

#include "agent/lifecycle/builds.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/sampler/sampling.h"
#include "contract/session_segment.h"

static struct session *of_startup, *of_api;
static char startup_token[SESSION_TOKEN_SIZE];
static uint32_t api_session_maker;

struct session *startup_session(void)
{
    return of_startup;
}

const char *startup_session_token(void)
{
    return startup_token;
}

void sessions_set_startup(struct session *session)
{
    session_token(session, startup_token);
    of_startup = session;
    sampling_watch_for_recordings();
    this_process.session = session;
    session->programs++;
}

struct session *api_session(void)
{
    return of_api;
}

struct session *sessions_prepare_api(enum signal_choice signal, struct option_error *error)
{
    if (of_api && api_session_maker == this_process.identity.pid)
        return of_api;
    struct session *session = recorder_link_create(ORIGIN_API, signal, error);
    if (session) {
        of_api = session;
        api_session_maker = this_process.identity.pid;
    }
    return session;
}

void sessions_follow_api(void)
{
    this_process.session = of_api;
}

void sessions_follow_startup(void)
{
    if (of_startup)
        builds_describe(of_startup, "");
    this_process.session = of_startup;
}

void sessions_after_fork(void)
{
    if (!of_api || of_api->epoch)
        return;
    sessions_follow_startup();
    session_detach(of_api);
    of_api = NULL;
}
