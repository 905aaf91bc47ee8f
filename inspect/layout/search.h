/* Searches a loaded module for LuaJIT's constants. */
#pragma once

#include <string.h>

#include "inspect/layout/discover.h"

/* A linker keeps the constants of one source file together, and those of one library. So LuaJIT's can be
 * found without paging in all of a large host. */
enum {
    SAME_FILE_REACH = 1024,
    SAME_LIBRARY_REACH = 256 * 1024
};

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

/* Decides whether to accept one match. `segment` bounds what may be read around it. */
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
