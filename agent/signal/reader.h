/* The one way to read memory that may not be there. A read fails; it never faults.
 * Async-signal-safe if the reader's map_page is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "contract/vm_layout.h"

enum {
    READER_PAGE_SIZE = 4096,
    READER_PAGES = 64
};

struct reader_page {
    uint64_t key; /* the page's address plus the reader's round */
    const uint8_t *bytes;
};

struct reader {
    /* Returns where the page at `page` can be read until the next reader_forget, or NULL. */
    const uint8_t *(*map_page)(struct reader *reader, vm_address page);
    /* Copies from an address that is only a guess, and that another thread may unmap at any time.
     * NULL where map_page has to do. */
    bool (*copy_guess)(struct reader *reader, vm_address address, void *out, size_t size);
    void *context;
    /* Memory of this process that is known to be readable, such as the live part of the thread's stack. */
    vm_address direct_start, direct_end;
    uint32_t round;
    struct reader_page pages[READER_PAGES];
};

/* Sets up a reader of this process. With `may_copy` it may call process_vm_readv. */
void reader_init_self(struct reader *reader, bool may_copy);

/* Forgets what was readable. Call it before each walk: the host's allocator unmaps. */
void reader_forget(struct reader *reader);

bool reader_copy_pages(struct reader *reader, vm_address address, void *out, size_t size);
bool reader_copy_guess(struct reader *reader, vm_address address, void *out, size_t size);

static inline bool reader_copy(struct reader *reader, vm_address address, void *out, size_t size)
{
    size_t offset = address % READER_PAGE_SIZE;
    const struct reader_page *page = &reader->pages[address / READER_PAGE_SIZE % READER_PAGES];
    if (page->key != address - offset + reader->round || size > READER_PAGE_SIZE - offset)
        return reader_copy_pages(reader, address, out, size);
    memcpy(out, page->bytes + offset, size);
    return true;
}

/* These give 0 for memory that cannot be read. No valid reference, size or type is 0, so the check that
 * the value needs anyway also catches the failure. */
static inline uint64_t read_u64(struct reader *reader, vm_address address)
{
    uint64_t value;
    return reader_copy(reader, address, &value, sizeof value) ? value : 0;
}

static inline uint32_t read_u32(struct reader *reader, vm_address address)
{
    uint32_t value;
    return reader_copy(reader, address, &value, sizeof value) ? value : 0;
}

static inline uint16_t read_u16(struct reader *reader, vm_address address)
{
    uint16_t value;
    return reader_copy(reader, address, &value, sizeof value) ? value : 0;
}

static inline uint8_t read_u8(struct reader *reader, vm_address address)
{
    uint8_t value;
    return reader_copy(reader, address, &value, sizeof value) ? value : 0;
}

/* The address of a member, given its offset in a vm_layout. */
static inline vm_address member(vm_address object, int32_t offset)
{
    return object + (vm_address)(int64_t)offset;
}

/* Reads a GCRef or an MRef. */
static inline vm_address read_ref(struct reader *reader, const struct vm_layout *layout, vm_address address)
{
    return layout->gc64 ? read_u64(reader, address) : read_u32(reader, address);
}

/* Reads an index into a trace's snapshot map, or its length. */
static inline uint32_t read_map_index(struct reader *reader, const struct vm_layout *layout,
                                      vm_address address)
{
    return layout->snapshot.map_offset_size == 2 ? read_u16(reader, address) : read_u32(reader, address);
}
