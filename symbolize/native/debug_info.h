/* Source lines and inlined functions, from a module's DWARF. */
#pragma once

#include "symbolize/native/module.h"

#include <time.h>

struct debug_info;

/* The texts are any bytes but NUL. */
struct source_frame {
    const char *function; /* empty if not known */
    char *path;           /* absolute if the DWARF says enough; empty if not known */
    uint32_t line;
};

/* NULL if neither the module nor its separate debug file has any, or if it cannot be read. `problem` is then
 * NULL in the first case, and says why in the second. */
struct debug_info *debug_info_open(struct native_module *module, const char **problem);
void debug_info_close(struct debug_info *info); /* takes NULL too */

/* When the file that holds it was written. */
struct timespec debug_info_time(const struct debug_info *info);

/* The function at `address`, and then those inlined there, each at its current line. Returns their number.
 * They are valid until the next call. */
size_t debug_info_frames(struct debug_info *info, uint64_t address, const struct source_frame **frames);
