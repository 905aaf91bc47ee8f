/* Stalls as rows and as sentences. */
#pragma once

#include "cli/stalls/stalls.h"

#include <jansson.h>

/* A row for each group: its "cause" in words, the "frames" that those name, and its lengths. */
json_t *stall_group_rows(const struct stalls *stalls);

/* `groups` are the rows above. */
json_t *stall_row(const struct stalls *stalls, const struct stall *stall, const json_t *groups);

/* Appends a finding for each of the main groups, of zones and of stretches. */
void add_stall_findings(struct profile *profile, json_t *findings);
