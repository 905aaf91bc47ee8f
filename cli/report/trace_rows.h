/* The sampled traces, by family. */
#pragma once

#include "cli/report/view.h"

/* One row for each trace: the heaviest family first, and within it the root and then the heaviest. "family"
 * numbers the families from 1, and "id" is the trace's id in the catalog. Lighter families are left out. */
json_t *trace_rows(struct profile *profile, uint64_t least_family_weight);
