/* Samples that are taken with no agent: a guardian stops each running thread with ptrace, and walks it. */
#pragma once

#include "cli/sources/source.h"

enum {
    OUTSIDE_DEFAULT_FREQUENCY = 199
};

/* It samples the family of plan.host if the plan joins a running process,
 * and else the recorder's children. */
struct source *outside_source_create(void);
