#include "agent/signal/reader.h"

void reader_forget(struct reader *reader)
{
    /* The round lives in the low bits of a key, so forgetting rarely has to touch the pages. */
    if (++reader->round >= READER_PAGE_SIZE) {
        memset(reader->pages, 0, sizeof reader->pages);
        memset(reader->live_addresses, 0, sizeof reader->live_addresses);
        reader->round = 1;
    }
    reader->direct_start = reader->direct_end = 0;
}

static bool enter_page(struct reader *reader, vm_address page, const uint8_t *bytes)
{
    if (bytes)
        reader->pages[page / READER_PAGE_SIZE % READER_PAGES] =
            (struct reader_page){page + reader->round, (uintptr_t)bytes - page};
    return bytes;
}

static bool is_readable(struct reader *reader, vm_address address)
{
    vm_address page = address & -(vm_address)READER_PAGE_SIZE;
    bool is_direct = page + READER_PAGE_SIZE > reader->direct_start && page < reader->direct_end;
    return reader_has(reader, address, 1) ||
           (page &&
            enter_page(reader, page, is_direct ? (const uint8_t *)page : reader->map_page(reader, page)));
}

void reader_map_live(struct reader *reader, vm_address address)
{
    vm_address page = address & -(vm_address)READER_PAGE_SIZE;
    if (page && reader->map_live_page)
        enter_page(reader, page, reader->map_live_page(reader, address));
    else
        is_readable(reader, address);
}

bool reader_copy_pages(struct reader *reader, vm_address address, void *out, size_t size)
{
    for (uint8_t *next = out; size;) {
        size_t offset = address % READER_PAGE_SIZE;
        size_t part = size < READER_PAGE_SIZE - offset ? size : READER_PAGE_SIZE - offset;
        if (!is_readable(reader, address))
            return false;
        memcpy(next, reader_bytes(reader, address), part);
        next += part;
        address += part;
        size -= part;
    }
    return true;
}

uint64_t reader_load_pages(struct reader *reader, vm_address address, size_t size)
{
    uint64_t value = 0;
    return reader_copy_pages(reader, address, &value, size) ? value : 0;
}

bool reader_copy_guess(struct reader *reader, vm_address address, void *out, size_t size)
{
    return reader->copy_guess ? reader->copy_guess(reader, address, out, size)
                              : reader_copy(reader, address, out, size);
}
