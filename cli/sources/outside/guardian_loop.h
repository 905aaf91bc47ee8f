/* The sampler that works from outside. It runs in a guardian (symbolize/process/guardian.h), so a recorder
 * that is busy, suspended or killed never keeps a thread stopped. */
#pragma once

#include "cli/sources/outside/guardian_state.h"

/* Samples until the recorder shuts its end of `link`, or the root's family has ended. */
_Noreturn void guardian_run(const struct guardian_plan *plan, int link);
