/* Starting and stopping a recording at run time: any number of times, from any thread, with or without
 * LD_PRELOAD. It covers the threads that already exist, and the processes forked while it lasts. */
#pragma once

#include "contract/options.h"

/* Gives the defaults, as changed by the LJPROF_ variables. Change them further with recording_option_set. */
bool agent_default_options(struct recording_options *options, struct option_error *error);

/* With an `output_descriptor` other than -1, the capture goes there and not to options->output. Sampling is
 * under way when this returns true; otherwise nothing has changed. */
bool agent_start(const struct recording_options *options, int output_descriptor, struct option_error *error);

/* The capture is complete when this returns true. */
bool agent_stop(struct option_error *error);

/* Adds every LuaJIT that is loaded now to own_view. */
void agent_find_builds(void);
