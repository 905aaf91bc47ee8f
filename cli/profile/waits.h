/* The waits of coroutines, which `record --coroutines` writes beside their samples. */
#pragma once

#include "cli/profile/profile.h"

/* Visits those that the filters select, and that lie at least partly between --from and --to. */
void profile_each_wait(struct profile *profile, capture_visitor *visit, void *context);

/* Finds the stacks that --no-idle leaves out. Only then does is_idle_stack() know them. */
void find_idle_stacks(struct profile *profile);
bool is_idle_stack(const struct profile *profile, capture_id stack);

/* The part of a waiting coroutine's stack that ends in the innermost function of the user's: not a library's,
 * nor that of a scheduler with a file of its own. */
capture_id waiting_function_of(const struct catalog *catalog, capture_id stack);

/* The same, but a function that calls coroutine.yield itself gives way to its caller. */
capture_id wait_place_of(const struct catalog *catalog, capture_id stack);
