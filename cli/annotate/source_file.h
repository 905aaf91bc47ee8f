/* The text of a source file, but only if it is the text that ran. */
#pragma once

#include "base/allocate.h"
#include "cli/profile/profile.h"

#include <time.h>

struct source_file {
    char *problem; /* NULL, or why there are no lines: "app.lua has changed since it was profiled" */
    /* Printable, with tabs as spaces and no line ends. Item 0 is line 1. */
    ARRAY(char *) lines;
};

/* A Lua function's source. The path that it was loaded by is tried too, from the working folder and from each
 * --source-path, so that a capture from elsewhere finds a checkout of the same code. The result holds for all
 * functions with that file and source record. */
void source_file_init(struct source_file *file, const struct profile *profile,
                      const struct capture_function *function);

/* The source of native code. It has no hash, so a file that was modified after `built` counts as changed. */
void source_file_init_native(struct source_file *file, const char *path, struct timespec built);

void source_file_deinit(struct source_file *file);

/* NULL if there is no such line. */
const char *source_file_line(const struct source_file *file, uint32_t line);
