/* Zones' instances and stalls, as the Firefox Profiler's interval markers. */
#pragma once

#include "cli/profile/profile.h"

#include <jansson.h>

struct firefox_markers {
    const struct profile *profile;
    ARRAY(struct firefox_marker) list; /* by thread and start */
    json_t *causes;
};

void firefox_markers_init(struct firefox_markers *markers, struct profile *profile);
void firefox_markers_deinit(struct firefox_markers *markers);

/* Writes a thread's rows, with a comma first if `follows_others`. Adds their names to `strings`. */
void firefox_markers_write(FILE *out, const struct firefox_markers *markers, capture_id thread,
                           json_t *strings, bool follows_others);

/* For the profile's "meta". */
json_t *firefox_marker_schema(void);
