/* One VM's heap, opened for a traversal. Its memory may be corrupt: no read faults, and
 * every loop terminates. */
#pragma once

#include "inspect/luajit/object_size.h"

/* A stopped thread's registers and the top of its stack, which may hold values that are not yet in
 * the VM's memory. */
struct thread_words {
    const uint64_t *registers, *stack;
    size_t register_count, stack_count;
};

/* The old hash part of a table that was being resized. Nothing in the heap refers to it. */
struct table_resize {
    vm_address table, nodes;
    uint32_t node_count;
};

struct vm_heap {
    struct reader *reader;
    struct heap_layout layout;
    vm_address global, main_thread;
    struct c_types c_types;
    vm_address mode_string; /* "__mode" */
    /* The bytes that may still be scanned. In a damaged heap, every object may claim to be huge. */
    uint64_t budget;
    uint64_t damage_count; /* objects and lists that could not be read to their end */
    /* The caller may set these two. */
    struct thread_words words; /* of all threads together */
    struct table_resize resize;
};

/* `readable_size` bounds how much memory the reader has. Returns false if the layout does not tell enough. */
bool vm_heap_init(struct vm_heap *heap, struct reader *reader, const struct vm_layout *layout,
                  vm_address global, uint64_t readable_size);

/* Whether a block may be scanned. Its size is deducted from the budget; otherwise it counts as damage. */
bool vm_heap_may_scan(struct vm_heap *heap, vm_address address, uint64_t size);

/* Touches each page of a block, for a reader that copies on demand. */
void vm_heap_read_ahead(struct vm_heap *heap, vm_address address, uint64_t size);

static inline struct object_blocks vm_heap_blocks(struct vm_heap *heap, vm_address object,
                                                  enum object_type type)
{
    return object_blocks_of(heap->reader, &heap->layout, &heap->c_types, object, type);
}
