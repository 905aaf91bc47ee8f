/* Finds every object of a VM, reachable or not, in the collector's lists. */
#pragma once

#include "base/allocate.h"
#include "symbolize/heap/marks.h"
#include "symbolize/heap/vm_heap.h"

struct heap_amount {
    uint64_t bytes, objects;
};

/* By enum object_type. OBJECT_NIL stands for the memory of the VM that is in no object. */
struct heap_amounts {
    struct heap_amount of_type[OBJECT_NUMBER];
};

struct heap_census {
    struct vm_heap *heap;
    struct address_map marks;
    struct heap_amounts amounts;
    uint64_t parts[VM_PART_COUNT];
    uint64_t collector_bytes; /* the VM's own count */
    bool is_partial;          /* a list was broken; of what it lost, only the reachable objects are listed */
    ARRAY(vm_address) prototypes, fixed_strings;
    /* Options and progress. */
    bool reads_ahead; /* also read all that a traversal will, for a reader that copies on demand */
    void (*show_progress)(const char *activity, double fraction);
    uint64_t counted_bytes;
};

/* Zero the struct, then set the heap and the options. It is too large for a small stack. */
void heap_census_take(struct heap_census *census);
void heap_census_deinit(struct heap_census *census);

/* An object whose size exceeds the whole heap's is damaged, and counts as 0. */
static inline uint64_t counted_size(const struct heap_census *census, const struct object_blocks *object)
{
    uint64_t size = object_blocks_size(object);
    return size <= census->collector_bytes ? size : 0;
}
