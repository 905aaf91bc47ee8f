/* The sampled traces, by family. */
#pragma once

#include "cli/report/view.h"

/* One row for each trace: the heaviest family first, and within it the root and then the heaviest.
 * "family" numbers the families from 1, and "id" is the trace's id in the catalog. */
json_t *trace_rows(struct profile *profile);
