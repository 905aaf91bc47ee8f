/* Compares two heap snapshots, holder by holder. */
#pragma once

#include "cli/report/view.h"

/* The holders that changed, the greatest change first and garbage last. "self" and "total" are as in a diff
 * of functions. `scale` multiplies the new bytes. */
json_t *growth_rows(struct profile *before, struct profile *after, double scale);

/* Of all that is not garbage, as a part of the old heap. */
double held_growth_percent(const json_t *rows);

void print_growth(const struct profile *before, const struct profile *after, const json_t *rows,
                  size_t limit);
