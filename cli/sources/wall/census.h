/* The coroutines of one VM, counted again and again.
 *
 * Each round finds them all by the known routes, and looks at their stacks. Where they are many, it looks at
 * each with a chance p, and charges it 1/p times the round's time, so the totals stay right. Those that have
 * lately changed are drawn apart from the others, so that idle workers do not crowd out the requests. */
#pragma once

#include "cli/coroutines/search.h"
#include "cli/sources/wall/wait_ledger.h"
#include "cli/sources/wall/wait_places.h"

struct census;

/* The first round stands for the time from `since` on. */
struct census *census_create(struct found_vm vm, struct reader *heap, struct wait_places *places,
                             struct wait_ledger *ledger, uint64_t since);
void census_destroy(struct census *census);

/* A round that is `thorough` looks at many more. */
void census_take(struct census *census, uint64_t now, bool is_thorough);

/* Whether the last round found any coroutine waiting. */
bool census_has_waits(const struct census *census);

/* Ends every wait, as its capture or its VM ends. */
void census_end_waits(struct census *census, uint64_t now);

/* Looks for new routes until `deadline`, or until a survey is complete. */
void census_survey(struct census *census, uint64_t deadline);

/* Whether coroutines may have gone uncounted for a notable part of `span`, which ends now. */
bool census_may_have_missed(const struct census *census, uint64_t span);
