#include "inspect/memory/reader.h"

void reader_forget(struct reader *reader)
{
    /* Each key includes the round in its low bits, so a new round invalidates all entries
     * without clearing them. */
    if (++reader->round >= READER_PAGE_SIZE) {
        memset(reader->pages, 0, sizeof reader->pages);
        reader->round = 1;
    }
}

/* Returns where the byte at `address` can be read, as can the rest of its page, or 0. */
static inline uintptr_t locate(struct reader *reader, vm_address address)
{
    vm_address page = address & -(vm_address)READER_PAGE_SIZE;
    struct reader_page *entry = &reader->pages[reader_page_index(page)];
    if (!page)
        return 0;
    if (entry->key != page + reader->round) {
        /* If every user address is read directly, an address that gets here is invalid. */
        const uint8_t *bytes =
            reader->direct_size == USER_ADDRESS_END ? NULL : reader->map_page(reader, page);
        if (!bytes)
            return 0;
        *entry = (struct reader_page){page + reader->round, (uintptr_t)bytes - page};
    }
    return address + entry->shift;
}

bool reader_try_page(struct reader *reader, vm_address address)
{
    return locate(reader, address);
}

bool reader_copy_pages(struct reader *reader, vm_address address, void *out, size_t size)
{
    if (reader_is_direct(reader, address) && reader_is_direct(reader, address + size))
        return guarded_copy(address, out, size);
    for (uint8_t *next = out; size;) {
        size_t offset = address % READER_PAGE_SIZE;
        size_t part = size < READER_PAGE_SIZE - offset ? size : READER_PAGE_SIZE - offset;
        uintptr_t bytes = locate(reader, address);
        if (!bytes || !guarded_copy(bytes, next, part))
            return false;
        next += part;
        address += part;
        size -= part;
    }
    return true;
}

uint64_t reader_load_pages(struct reader *reader, vm_address address, size_t size)
{
    uint64_t value = 0;
    if (address % READER_PAGE_SIZE + size > READER_PAGE_SIZE)
        return reader_copy_pages(reader, address, &value, size) ? value : 0;
    uintptr_t bytes = locate(reader, address);
    return bytes ? guarded_load(bytes, size) : 0;
}

bool reader_copy_guess(struct reader *reader, vm_address address, void *out, size_t size)
{
    return reader->copy_guess ? reader->copy_guess(reader, address, out, size)
                              : reader_copy(reader, address, out, size);
}
