/* What `annotate` shows. Each view builds the JSON that docs/annotate.md describes, and the text is printed
 * from that, so the two cannot disagree. */
#pragma once

#include "cli/annotate/costs.h"
#include "cli/terminal/screen.h"

#include <jansson.h>

json_t *annotate_lua_function(const struct profile *profile, const struct costs *costs, capture_id function,
                              bool with_bytecode);
json_t *annotate_native_function(const struct profile *profile, const struct costs *costs,
                                 capture_id function);
json_t *annotate_trace(const struct profile *profile, const struct costs *costs, capture_id trace);

/* Long stretches without samples are left out, unless `whole`. */
void print_annotation(const struct screen *screen, const struct profile *profile, json_t *annotation,
                      bool whole);
