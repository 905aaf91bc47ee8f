#pragma once

#include "contract/options.h"

/* Refuses options that contradict each other, and a layout file with a mistake in it. */
bool recording_options_check(const struct recording_options *options, struct option_error *error);
