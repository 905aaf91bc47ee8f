/* What a capture holds, and how far to trust it. */
#pragma once

#include "cli/report/view.h"

json_t *info_json(struct profile *profile);
void print_info(const struct report *report, const json_t *info);
