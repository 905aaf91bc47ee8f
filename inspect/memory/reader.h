/* The one way to read memory that may not be there. A read fails; it never faults.
 * Async-signal-safe if the reader's map_page is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "contract/vm_layout.h"
#include "inspect/memory/arch/guarded_load.h"

enum {
    /* The unit in which memory is mapped for reading. It divides the page size of every processor. */
    READER_PAGE_SIZE = 4096,
    READER_PAGES = 64
};

struct reader_page {
    uint64_t key;   /* the page's address plus the reader's round */
    uint64_t shift; /* from there to where it can be read */
};

struct reader {
    /* The part of this process that is read in place, without map_page. Empty for any other target. */
    vm_address direct_start;
    uint64_t direct_size;
    /* Returns where the page at `page` can be read, or NULL. The result must stay good until the next
     * reader_forget, or until another page with the same reader_page_index is asked for. */
    const uint8_t *(*map_page)(struct reader *reader, vm_address page);
    /* Copies from an address that is only a guess, and so is likely to be bad. NULL to use map_page. */
    bool (*copy_guess)(struct reader *reader, vm_address address, void *out, size_t size);
    /* Returns where all of a range can be read, at the same place each time, or NULL. Only the readers that
     * ELF images are read with have it. */
    const uint8_t *(*map_range)(struct reader *reader, vm_address address, size_t size);
    void *context;
    uint32_t round;
    struct reader_page pages[READER_PAGES];
};

/* Sets up a reader of this process. It asks the kernel about a page and then reads it in place, so it is only
 * for memory that no other thread may unmap. With `may_copy`, guesses go through process_vm_readv. */
void reader_init_self(struct reader *reader, bool may_copy);

/* Makes that reader copy each page through the kernel. `copies` holds READER_PAGES pages. */
void reader_self_copy_pages(struct reader *reader, uint8_t *copies);

/* Makes that reader load directly from any address. Valid only while a fault
 * handler calls guarded_load_recover. */
static inline void reader_self_load_directly(struct reader *reader)
{
    reader->direct_start = READER_PAGE_SIZE;
    reader->direct_size = USER_ADDRESS_END;
}

/* Forgets which pages were readable. Call it before each walk: the host's allocator may
 * have unmapped them. */
void reader_forget(struct reader *reader);

bool reader_copy_pages(struct reader *reader, vm_address address, void *out, size_t size);
bool reader_copy_guess(struct reader *reader, vm_address address, void *out, size_t size);
/* Marked cold, so that its callers' code for it stays out of the cache lines that a sample needs. */
__attribute__((cold)) uint64_t reader_load_pages(struct reader *reader, vm_address address, size_t size);

static inline size_t reader_page_index(vm_address address)
{
    return address / READER_PAGE_SIZE % READER_PAGES;
}

/* Finds out whether the page of `address` is readable.
 * These three are for other targets than this process. */
bool reader_try_page(struct reader *reader, vm_address address);

/* Whether reader_bytes may be used for this range. Always false for a range that crosses a page boundary. */
static inline bool reader_reach(struct reader *reader, vm_address address, size_t size)
{
    return address % READER_PAGE_SIZE + size <= READER_PAGE_SIZE && reader_try_page(reader, address);
}

/* Only for a page that was found readable just now. */
static inline const uint8_t *reader_bytes(const struct reader *reader, vm_address address)
{
    return (const uint8_t *)(address + reader->pages[reader_page_index(address)].shift);
}

/* For a read of at most 8 bytes. The direct part ends that far before readable memory does. */
static inline bool reader_is_direct(const struct reader *reader, vm_address address)
{
    return __builtin_expect(address - reader->direct_start < reader->direct_size, 1);
}

/* After a failure, `out` holds nothing of use. */
static inline bool reader_copy(struct reader *reader, vm_address address, void *out, size_t size)
{
    if (!__builtin_constant_p(size) || size != sizeof(uint64_t) || !reader_is_direct(reader, address))
        return reader_copy_pages(reader, address, out, size);
    uint64_t word;
    bool is_loaded = guarded_load_word(address, &word);
    memcpy(out, &word, sizeof word);
    return is_loaded;
}

static inline uint64_t load_unsigned(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

/* These give 0 for memory that cannot be read. No valid reference, size or type is 0, so the check that
 * the value needs anyway also catches the failure. `size` is 1, 2, 4 or 8. */
static inline uint64_t read_unsigned(struct reader *reader, vm_address address, size_t size)
{
    return reader_is_direct(reader, address) ? guarded_load(address, size)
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
