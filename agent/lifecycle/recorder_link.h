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

/* `recorder` is what recorder_spawn returned. */
bool recorder_link_await_start(struct session *session, pid_t recorder, struct option_error *error);
bool recorder_link_await_end(struct session *session);
bool recorder_link_stop(struct session *session, struct option_error *error);

/* Asks the recorder to drain the rings while it can still inspect this process. */
void recorder_link_flush(struct session *session);
/* The same, and in the last process also asks it to finish the capture. */
void recorder_link_leave(struct session *session);

/* An exec detaches the session for a moment. These keep the recorder from concluding that the
 * process is gone. */
void recorder_link_exec_ahead(struct session *session);
void recorder_link_exec_over(struct session *session);
