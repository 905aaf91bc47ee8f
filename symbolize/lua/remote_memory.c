#include "symbolize/lua/remote_memory.h"

#include <sys/uio.h>
#include <uthash.h>

#include "symbolize/memory.h"

enum {
    PAGE = 4096,
    MAX_PAGES = 2048
};

struct remote_page {
    vm_address address;
    bool is_readable;
    UT_hash_handle hh;
    uint8_t bytes[PAGE];
};

void remote_memory_deinit(struct remote_memory *memory)
{
    struct remote_page *page = memory->pages;
    HASH_CLEAR(hh, memory->pages);
    while (page) {
        struct remote_page *next = page->hh.next;
        free(page);
        page = next;
    }
}

static const uint8_t *page_at(struct remote_memory *memory, vm_address address)
{
    struct remote_page *page;
    HASH_FIND(hh, memory->pages, &address, sizeof address, page);
    if (!page) {
        if (!address || HASH_COUNT(memory->pages) == MAX_PAGES)
            return NULL;
        page = allocate(1, sizeof *page);
        page->address = address;
        struct iovec local = {page->bytes, PAGE};
        struct iovec remote = {(void *)address, PAGE};
        page->is_readable = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) == PAGE;
        HASH_ADD(hh, memory->pages, address, sizeof address, page);
    }
    return page->is_readable ? page->bytes : NULL;
}

bool remote_copy(struct remote_memory *memory, vm_address address, void *out, size_t size)
{
    for (uint8_t *next = out; size;) {
        size_t offset = address % PAGE;
        size_t part = size < PAGE - offset ? size : PAGE - offset;
        const uint8_t *bytes = page_at(memory, address - offset);
        if (!bytes)
            return false;
        memcpy(next, bytes + offset, part);
        next += part;
        address += part;
        size -= part;
    }
    return true;
}

uint64_t remote_number(struct remote_memory *memory, vm_address object, int32_t offset, size_t size)
{
    uint64_t number = 0;
    return remote_copy(memory, object + (vm_address)(int64_t)offset, &number, size) ? number : 0;
}
