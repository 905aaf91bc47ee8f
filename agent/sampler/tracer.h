/* Yama lets only ancestors read a process, and the one process that it names. Async-signal-safe. */
#pragma once

#include "contract/session.h"

/* Names the session's recorder, unless the host has named a process itself. */
void tracer_admit_recorder(const struct session *session);
void tracer_note_hosts_choice(void);
void tracer_after_fork(void);
