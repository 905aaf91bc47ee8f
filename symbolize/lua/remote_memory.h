/* Reads another process while it runs. What is read may be torn or stale, so callers check it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "contract/vm_layout.h"

/* Start from zeroes and a pid. Each page is read once, and only so many are. */
struct remote_memory {
    pid_t pid;
    struct remote_page *pages;
};

void remote_memory_deinit(struct remote_memory *memory);
bool remote_copy(struct remote_memory *memory, vm_address address, void *out, size_t size);

/* The unsigned number of `size` bytes at `offset` in `object`, or 0 if it cannot be read. */
uint64_t remote_number(struct remote_memory *memory, vm_address object, int32_t offset, size_t size);
