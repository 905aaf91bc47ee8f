/* Zeroed memory for the agent, taken when it is first needed. Async-signal-safe. */
#pragma once

#include <stddef.h>

/* Returns NULL on failure, which the recorder then reports to the user. */
void *pages_map(size_t size);
/* Takes the page faults that first writes would. The content stays as it is. */
void pages_touch(void *start, size_t size);
void pages_unmap(void *pages, size_t size);
