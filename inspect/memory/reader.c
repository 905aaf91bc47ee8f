#include "inspect/memory/reader.h"

void reader_forget(struct reader *reader)
{
    /* The round lives in the low bits of a key, so forgetting rarely has to touch the pages. */
    if (++reader->round >= READER_PAGE_SIZE) {
        memset(reader->pages, 0, sizeof reader->pages);
        reader->round = 1;
    }
    reader->direct_start = reader->direct_end = 0;
}

void reader_enter_page(struct reader *reader, vm_address page, const uint8_t *bytes)
{
    reader->pages[page / READER_PAGE_SIZE % READER_PAGES] =
        (struct reader_page){page + reader->round, (uintptr_t)bytes - page};
}

bool reader_try_page(struct reader *reader, vm_address address)
{
    vm_address page = address & -(vm_address)READER_PAGE_SIZE;
    if (!page || reader_has(reader, address, 1))
        return page;
    bool is_direct = page + READER_PAGE_SIZE > reader->direct_start && page < reader->direct_end;
    const uint8_t *bytes = is_direct ? (const uint8_t *)page : reader->map_page(reader, page);
    if (bytes)
        reader_enter_page(reader, page, bytes);
    return bytes;
}

bool reader_copy_pages(struct reader *reader, vm_address address, void *out, size_t size)
{
    for (uint8_t *next = out; size;) {
        size_t offset = address % READER_PAGE_SIZE;
        size_t part = size < READER_PAGE_SIZE - offset ? size : READER_PAGE_SIZE - offset;
        if (!reader_try_page(reader, address))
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
