/* What a traversal knows about each object, in 32 bits for every 16 bytes of the heap. No two objects start
 * in the same 16 bytes. */
#pragma once

#include "symbolize/heap/address_map.h"

enum {
    MARKED_BYTES = 16,
    MARK_STEP_BITS = 24
};

struct mark {
    uint32_t is_listed : 1; /* an object starts here */
    uint32_t is_odd : 1;    /* in the second half of the 16 bytes */
    uint32_t is_traced : 1; /* by the search for what a broken list has lost */
    uint32_t is_name : 1;   /* a string that the program's code mentions, and that looks like a name */
    uint32_t is_shared : 1; /* it has been counted as having a second holder */
    uint32_t urgency : 3;   /* of the best path that waits to reach it, or 0 */
    uint32_t step : MARK_STEP_BITS; /* the end of the path that it counts on, or 0 */
};

static inline void marks_init(struct address_map *marks)
{
    marks->bytes_per_region = ADDRESS_REGION_SIZE / MARKED_BYTES * sizeof(struct mark);
}

static inline struct mark *mark_place(struct address_map *marks, vm_address object, bool may_add)
{
    struct mark *region = object % 8 ? NULL : address_map_region(marks, object, may_add);
    return region ? &region[object % ADDRESS_REGION_SIZE / MARKED_BYTES] : NULL;
}

/* NULL unless an object is listed at that address. */
static inline struct mark *mark_of(struct address_map *marks, vm_address object)
{
    struct mark *mark = mark_place(marks, object, false);
    return mark && mark->is_listed && mark->is_odd == object / 8 % 2 ? mark : NULL;
}

/* NULL if no object can start there, or one is listed already. */
static inline struct mark *mark_add(struct address_map *marks, vm_address object)
{
    struct mark *mark = mark_place(marks, object, true);
    if (!mark || mark->is_listed)
        return NULL;
    *mark = (struct mark){.is_listed = true, .is_odd = object / 8 % 2};
    return mark;
}
