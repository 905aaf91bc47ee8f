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
    uint64_t key;   /* the page's address plus the reader's round */
    uint64_t shift; /* from there to where it can be read */
};

struct reader {
    /* Returns where the page at `page` can be read until the next reader_forget, or NULL. */
    const uint8_t *(*map_page)(struct reader *reader, vm_address page);
    /* Copies from an address that is only a guess, and that another thread may unmap at any time.
     * NULL where map_page has to do. */
    bool (*copy_guess)(struct reader *reader, vm_address address, void *out, size_t size);
    /* Returns where all of a range can be read, at the same place each time, or NULL. Only the readers that
     * ELF images are read with have it. */
    const uint8_t *(*map_range)(struct reader *reader, vm_address address, size_t size);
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
uint64_t reader_load_pages(struct reader *reader, vm_address address, size_t size);
/* Finds out whether the page of `address` is readable. */
bool reader_try_page(struct reader *reader, vm_address address);

/* For a map_page that learns of another page too. */
void reader_enter_page(struct reader *reader, vm_address page, const uint8_t *bytes);

static inline const struct reader_page *reader_page_of(const struct reader *reader, vm_address address)
{
    return &reader->pages[address / READER_PAGE_SIZE % READER_PAGES];
}

/* Whether the bytes lie in one page that has been found readable. No entry holds its neighbour's page. */
static inline bool reader_has(const struct reader *reader, vm_address address, size_t size)
{
    return size - 1 < READER_PAGE_SIZE &&
           reader_page_of(reader, address)->key ==
               ((address + size - 1) & -(vm_address)READER_PAGE_SIZE) + reader->round;
}

/* Only for what reader_has. */
static inline const uint8_t *reader_bytes(const struct reader *reader, vm_address address)
{
    return (const uint8_t *)(address + reader_page_of(reader, address)->shift);
}

/* Whether reader_bytes may be used. It never may across two pages. */
static inline bool reader_reach(struct reader *reader, vm_address address, size_t size)
{
    return __builtin_expect(reader_has(reader, address, size), 1) ||
           (reader_try_page(reader, address) && reader_has(reader, address, size));
}

static inline bool reader_copy(struct reader *reader, vm_address address, void *out, size_t size)
{
    if (!reader_has(reader, address, size))
        return reader_copy_pages(reader, address, out, size);
    memcpy(out, reader_bytes(reader, address), size);
    return true;
}

static inline uint64_t load_unsigned(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

/* These give 0 for memory that cannot be read. No valid reference, size or type is 0, so the check that
 * the value needs anyway also catches the failure. */
static inline uint64_t read_unsigned(struct reader *reader, vm_address address, size_t size)
{
    return __builtin_expect(reader_has(reader, address, size), 1)
               ? load_unsigned(reader_bytes(reader, address), size)
               : reader_load_pages(reader, address, size);
}

static inline uint64_t read_u64(struct reader *reader, vm_address address)
{
    return read_unsigned(reader, address, sizeof(uint64_t));
}

static inline uint32_t read_u32(struct reader *reader, vm_address address)
{
    return (uint32_t)read_unsigned(reader, address, sizeof(uint32_t));
}

static inline uint16_t read_u16(struct reader *reader, vm_address address)
{
    return (uint16_t)read_unsigned(reader, address, sizeof(uint16_t));
}

static inline uint8_t read_u8(struct reader *reader, vm_address address)
{
    return (uint8_t)read_unsigned(reader, address, sizeof(uint8_t));
}

/* The address of a member, given its offset in a vm_layout. */
static inline vm_address member(vm_address object, int32_t offset)
{
    return object + (vm_address)(int64_t)offset;
}
