#pragma once

#include "cli/recorder/recorder.h"

/* Says on standard error what a closed recorder wrote, and what to know about it. */
void print_recording_summary(const struct recorder *recorder);

/* "ljprof report", with the path unless that is the default. The caller frees it. */
char *command_to_report(const char *path);
