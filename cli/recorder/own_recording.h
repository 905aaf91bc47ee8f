/* The `ljprof record` that `top` and `doctor` run, into a capture that only they read. */
#pragma once

#include "cli/options/command.h"

/* The options of `record` that would pause or end such a recording, or leave files behind. */
#define OWN_RECORDING_LEAVES_OUT "output|paused|duration|rotate|on-rotate|perf-map|jitdump|quiet"

/* Removes their variables, which a service's environment may well hold. */
void own_recording_clear_variables(void);

/* The words to run, with the options of `record` that are among `arguments`, then `more`. Both lists end
 * with NULL. */
char **own_recording_words(const char *capture, const struct arguments *arguments, const char *const *more,
                           char *const *command);
void own_recording_free_words(char **words);
