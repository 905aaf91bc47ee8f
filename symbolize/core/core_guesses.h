/* Recovers from a core's memory what the file does not record, or has lost by truncation. */
#pragma once

#include "symbolize/core/core_file.h"

/* For a core with no list of files: adds the mappings of `executable` where its headers are found in memory.
 * The string must outlive the core. */
void core_place_executable(struct core_file *core, const char *executable);

/* The folder that the process was started in, or else that of the core itself. The caller frees it. */
char *core_likely_directory(const struct core_file *core, const char *core_path);
