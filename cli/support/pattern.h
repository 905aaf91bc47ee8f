/* Regular expressions in the syntax of `grep -E`, matched with bounded work. libc's matcher has no limits: a
 * short pattern can crash it, or keep it busy for hours. */
#pragma once

#include <stdbool.h>

struct pattern;

/* Returns NULL and sets `error`, which the caller frees, if `text` is no such expression or is too large. */
struct pattern *pattern_create(const char *text, char **error);
void pattern_free(struct pattern *pattern); /* takes NULL too */

/* Whether it matches anywhere in `subject`. Once it has proved too costly, it matches nothing. */
bool pattern_matches(struct pattern *pattern, const char *subject);

/* Its text if a match has run into the limits, and else NULL. */
const char *pattern_if_too_costly(const struct pattern *pattern);
