/* Reads a loaded module's own bytes, within the segments that its program headers declare. */
#pragma once

#include <string.h>

#include "inspect/layout/discover.h"

/* A linker keeps the constants of one source file together, and those of one library. So LuaJIT's can be
 * found without paging in all of a large host. */
enum {
    SAME_FILE_REACH = 1024,
    SAME_LIBRARY_REACH = 256 * 1024
};

struct span {
    const uint8_t *start, *end;
};

/* The only place where an address of this process becomes a pointer. */
static inline const uint8_t *bytes_at(vm_address address)
{
    return (const uint8_t *)(uintptr_t)address;
}

static inline size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

static inline int32_t load_i32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint16_t load_u16(const uint8_t *bytes)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* The first program header of a type, or NULL. */
const ElfW(Phdr) * image_segment(const struct lua_module *module, uint32_t type);

/* From `address` to the end of the readable segment that holds it; empty if none does. */
struct span image_from(const struct lua_module *module, vm_address address);

/* Judges one place where the bytes were found. `segment` bounds what may be read around it. */
typedef bool image_match(const uint8_t *found, struct span segment, void *context);

struct image_query {
    const void *bytes;
    size_t size;
    image_match *accept; /* NULL takes the first place */
    void *context;
};

/* Searches the module's read-only segments. Returns the place that was accepted, or NULL. */
const uint8_t *image_search(const struct lua_module *module, const struct image_query *query);

/* The same, but only within `reach` bytes of `anchor`. */
const uint8_t *image_search_near(const struct lua_module *module, const uint8_t *anchor, ptrdiff_t reach,
                                 const struct image_query *query);
