#include "agent/signal/reader.h"

void reader_forget(struct reader *reader)
{
    /* The round lives in the low bits of a key, so forgetting rarely has to touch the pages. */
    if (++reader->round >= READER_PAGE_SIZE) {
        memset(reader->pages, 0, sizeof reader->pages);
        reader->round = 1;
    }
    reader->direct_start = reader->direct_end = 0;
}

static const uint8_t *readable_page(struct reader *reader, vm_address address)
{
    struct reader_page *page = &reader->pages[address / READER_PAGE_SIZE % READER_PAGES];
    if (page->key == address + reader->round)
        return page->bytes;
    bool direct = address + READER_PAGE_SIZE > reader->direct_start && address < reader->direct_end;
    const uint8_t *bytes = direct ? (const uint8_t *)address : reader->map_page(reader, address);
    if (bytes)
        *page = (struct reader_page){address + reader->round, bytes};
    return bytes;
}

bool reader_copy_pages(struct reader *reader, vm_address address, void *out, size_t size)
{
    for (uint8_t *next = out; size;) {
        size_t offset = address % READER_PAGE_SIZE;
        size_t part = size < READER_PAGE_SIZE - offset ? size : READER_PAGE_SIZE - offset;
        const uint8_t *bytes = address >= READER_PAGE_SIZE ? readable_page(reader, address - offset) : NULL;
        if (!bytes)
            return false;
        memcpy(next, bytes + offset, part);
        next += part;
        address += part;
        size -= part;
    }
    return true;
}

bool reader_copy_guess(struct reader *reader, vm_address address, void *out, size_t size)
{
    return reader->copy_guess ? reader->copy_guess(reader, address, out, size)
                              : reader_copy(reader, address, out, size);
}
