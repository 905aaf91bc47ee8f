/* Starts a command, with the agent preloaded or without it. */
#pragma once

#include <sys/types.h>

#include "cli/support/shell_status.h"
#include "contract/options.h"
#include "contract/session.h"

struct launch {
    char **words;
    char *program; /* the file that the first word names */
    char *agent;   /* NULL until it has been found */
};

/* These return 0, or the status to exit with. */
int launch_init(struct launch *launch, char **words, struct option_error *error);
int launch_find_agent(struct launch *launch, struct option_error *error);
void launch_deinit(struct launch *launch);

/* The child joins `session`; with NULL it gets no agent. It starts with the signal handling that ljprof was
 * started with. */
int launch_child(const struct launch *launch, const struct recording_options *options,
                 struct session *session, pid_t *child, struct option_error *error);

/* Becomes the command, with the options as the API's defaults. Returns only on failure. */
int launch_paused(const struct launch *launch, const struct recording_options *options,
                  struct option_error *error);
