/* The two sessions that a process can have, and which of them its threads follow. */
#pragma once

#include "contract/options.h"
#include "contract/session.h"

/* The session that the process joined or made when it started, or NULL. */
struct session *startup_session(void);
/* Its value for LJPROF_SESSION. */
const char *startup_session_token(void);
void sessions_set_startup(struct session *session);

/* The API records in a session of its own, so that each worker of a server can have its own capture. It is
 * kept for the next start. A forked child has its parent's for as long as that recording lasts. */
struct session *api_session(void);
/* Creates the API's session, unless this process (not its parent) already has. */
struct session *sessions_prepare_api(enum signal_choice signal, struct option_error *error);

/* Call these only under life_lock. */
void sessions_follow_api(void);
void sessions_follow_startup(void);

void sessions_after_fork(void);
