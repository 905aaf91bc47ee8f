/* The options of a recording, as commands take them. */
#pragma once

#include "cli/options/command.h"
#include "contract/options.h"

extern const struct option_spec recording_option_specs[];

/* An option that the command lacks keeps its default. */
bool recording_options_from_arguments(const struct arguments *arguments, struct recording_options *options,
                                      struct option_error *error);
