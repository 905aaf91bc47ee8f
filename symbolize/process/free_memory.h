/* How much more memory this process can take before the kernel has to kill something. */
#pragma once

#include <stdint.h>

/* The least of what the machine and each of our cgroups have left. UINT64_MAX if nothing tells. */
uint64_t free_memory(void);

/* If memory runs out all the same, the kernel is to pick this process. */
void volunteer_for_oom_killer(void);
