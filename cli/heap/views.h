/* The views of a heap capture. */
#pragma once

#include "cli/report/view.h"

extern const struct report_view holders_view; /* the summary */
extern const struct report_view types_view;

/* The summary without the command and the hints. */
void print_holders(const struct report *report, const json_t *rows);
