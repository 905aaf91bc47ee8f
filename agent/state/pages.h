/* Zeroed memory for the agent, taken when it is first needed. Async-signal-safe. */
#pragma once

#include <stddef.h>

/* Returns NULL on failure, and has the recorder say so. */
void *pages_map(size_t size);
void pages_unmap(void *pages, size_t size);
