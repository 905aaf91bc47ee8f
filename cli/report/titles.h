/* What exports call a profile, its threads and its zones. The caller frees every result. */
#pragma once

#include "cli/profile/profile.h"

/* The command that was recorded. */
char *profile_title(const struct profile *profile);

/* "nginx (pid 41)", or "worker (pid 41, tid 44)" where the two differ. */
char *thread_title(const struct profile *profile, capture_id thread);

/* "frame/physics", from the outermost zone in. "" for zone 0. */
char *zone_title(const struct profile *profile, capture_id zone);
