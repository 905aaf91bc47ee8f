/* What the agent asks of a recorder, through the session. Every wait is bounded. */
#pragma once

#include <sys/types.h>

#include "contract/options.h"
#include "contract/session.h"

struct session *recorder_link_create(enum session_origin origin, enum signal_choice signal,
                                     struct option_error *error);

/* Waits until the condition holds, for as long as the recorder shows signs of life. */
bool recorder_link_await(struct session *session, bool (*holds)(struct session *, uint32_t),
                         uint32_t argument);

/* `recorder` is as recorder_spawn gave it. */
bool recorder_link_await_start(struct session *session, pid_t recorder, struct option_error *error);
bool recorder_link_await_end(struct session *session);
bool recorder_link_stop(struct session *session, struct option_error *error);

/* Has the rings drained while the recorder can still look at this process. */
void recorder_link_flush(struct session *session);
/* The same, and if this is the last process, has the capture finished. */
void recorder_link_leave(struct session *session);

/* During an exec the process is not attached, but the recorder must not take it for gone. */
void recorder_link_exec_ahead(struct session *session);
void recorder_link_exec_over(struct session *session);
