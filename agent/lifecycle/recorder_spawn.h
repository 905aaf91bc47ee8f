/* Starts `ljprof recorder` so that the host cannot notice: wait() never returns it, and no SIGCHLD comes. */
#pragma once

#include <sys/types.h>

#include "contract/options.h"
#include "contract/session.h"

/* Returns the pid of a process that lives as long as the recorder, or -1. Does not wait for the recorder. */
pid_t recorder_spawn(struct session *session, const struct recording_options *options, int output_descriptor,
                     struct option_error *error);

/* Reaps the child, if any, that is left after the recorder has exited. */
void recorder_reap(void);
