#pragma once

#include "cli/heap/look.h"
#include "symbolize/core/core_memory.h"

/* Returns NULL on success, or else an error message, which the caller frees. */
char *look_at_core(struct look *look, struct build_catalog *builds, const char *path,
                   struct core_search search);
