#pragma once

#include <string.h>

#include "inspect/luajit/value.h"

enum {
    SMALLEST_FINALIZED_OBJECT = 16
};

/* Whether a block of the calling thread's VM is a userdata or a cdata that the collector has found dead, and
 * keeps for one more cycle because it has a finalizer.
 * A block that is no object does not begin with a reference. */
static inline bool is_finalized_object(const struct vm_layout *layout, const uint8_t *block)
{
    enum {
        MARK_FINALIZED = 0x08,
        MARKS_OF_OTHERS = 0x60 /* fixed strings and the main thread */
    };
    uint64_t next = 0;
    memcpy(&next, block, (size_t)reference_size(layout));
    uint8_t marks = block[layout->object.type - 1];
    uint8_t type = block[layout->object.type];
    return (type == OBJECT_USERDATA || type == OBJECT_CDATA) &&
           (marks & (MARK_FINALIZED | MARKS_OF_OTHERS)) == MARK_FINALIZED && next % 8 == 0 &&
           has_no_tag(next);
}
