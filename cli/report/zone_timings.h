/* How long the instances of each zone took. */
#pragma once

#include "cli/report/rows.h"

/* By zone: its "count", "median_ms", "p99_ms" and "max_ms", which are null if none was timed. */
json_t *zone_timings(struct profile *profile);
