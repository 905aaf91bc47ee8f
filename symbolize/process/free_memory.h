/* How much more memory this process can take before the OOM killer runs. */
#pragma once

#include <stdint.h>

/* The least that the machine or any of our cgroups has left. UINT64_MAX if that is unknown. */
uint64_t free_memory(void);

/* Makes this process the OOM killer's first choice, in case memory still runs out. */
void volunteer_for_oom_killer(void);
