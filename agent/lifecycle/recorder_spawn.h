/* Starts `ljprof recorder` so that the host cannot notice: wait() never returns it, and no SIGCHLD comes. */
#pragma once

#include <sys/types.h>

#include "contract/options.h"
#include "contract/session.h"

/* Returns a process that lives as long as the recorder does, or -1. It does not wait for the recorder. */
pid_t recorder_spawn(struct session *session, const struct recording_options *options, int output_descriptor,
                     struct option_error *error);

/* Collects what a recorder that has ended leaves behind. */
void recorder_reap(void);
