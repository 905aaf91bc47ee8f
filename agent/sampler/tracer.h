/* Under Yama, only a process's ancestors and the one named by PR_SET_PTRACER may
 * read it. Async-signal-safe. */
#pragma once

#include "contract/session.h"

/* Sets the recorder as the ptracer, unless the host has set one itself. */
void tracer_admit_recorder(const struct session *session);
void tracer_note_hosts_choice(void);
void tracer_after_fork(void);
