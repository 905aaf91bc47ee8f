#pragma once

#include "cli/recorder/recorder.h"

/* Says on standard error what a closed recorder wrote, and what to know about it. */
void print_recording_summary(const struct recorder *recorder);
