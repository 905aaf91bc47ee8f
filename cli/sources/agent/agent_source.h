/* Samples that the agents of a session take, and write into its rings. */
#pragma once

#include "cli/sources/source.h"
#include "contract/session.h"

/* The session's state must be RECORDER_STARTING. It stays the caller's, and must outlive `close`. */
struct source *agent_source_create(struct session *session);
