/* Reads another process while it runs. What is read may be torn or stale, so callers check it. */
#pragma once

#include <stddef.h>
#include <string.h>
#include <sys/types.h>

#include "contract/vm_layout.h"

enum {
    REMOTE_PAGE_SIZE = 4096,
    REMOTE_RECENT_PAGES = 256
};

/* Start from zeroes and a pid. Each page is read once, and only so many are. */
struct remote_memory {
    pid_t pid;
    struct remote_page *pages;
    struct recent_page {
        vm_address address;
        const uint8_t *bytes;
    } recent[REMOTE_RECENT_PAGES];
};

/* Drops the copies. The memory may be used again, and is then read anew. */
void remote_memory_deinit(struct remote_memory *memory);

/* The copy of the page that starts at `address`, or NULL. */
const uint8_t *remote_page(struct remote_memory *memory, vm_address address);
bool remote_copy(struct remote_memory *memory, vm_address address, void *out, size_t size);

/* The unsigned number of `size` bytes at `offset` in `object`, or 0 if it cannot be read. */
static inline uint64_t remote_number(struct remote_memory *memory, vm_address object, int32_t offset,
                                     size_t size)
{
    vm_address address = object + (vm_address)(int64_t)offset;
    const struct recent_page *page = &memory->recent[address / REMOTE_PAGE_SIZE % REMOTE_RECENT_PAGES];
    uint64_t number = 0;
    if (page->bytes && address - page->address <= REMOTE_PAGE_SIZE - size)
        memcpy(&number, page->bytes + (address - page->address), size);
    else if (!remote_copy(memory, address, &number, size))
        return 0;
    return number;
}
