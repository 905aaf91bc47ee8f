/* Which system calls the agent may make. A seccomp filter may kill rather than deny, so under one they are
 * tried in a child first. The answers go to state/allowed_calls.h. */
#pragma once

#include <stdbool.h>

/* Whether shared memory and timers are allowed. The first call probes every group of calls. */
bool sandbox_allows_session(void);

/* The host is about to install a filter: make no optional call from here on. */
void sandbox_tightens(void);
/* The host is about to call prctl. */
void sandbox_note_prctl(int option);

/* Probes again if the host has installed a filter since the last probe. */
void sandbox_reconsider(void);
