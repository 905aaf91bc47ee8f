/* The size of each of LuaJIT's allocations, as it will pass it to its allocator when it frees the block. */
#pragma once

#include "inspect/luajit/heap_layout.h"

struct block {
    vm_address address;
    uint64_t size;
};

/* An object's own block comes first. Those that it lacks are empty. */
struct object_blocks {
    struct block blocks[3];
};

struct object_blocks object_blocks_of(struct reader *reader, const struct heap_layout *layout,
                                      const struct c_types *c_types, vm_address object,
                                      enum object_type type);

static inline uint64_t object_blocks_size(const struct object_blocks *object)
{
    return object->blocks[0].size + object->blocks[1].size + object->blocks[2].size;
}

/* A VM's allocations that are not GC objects. */
enum vm_part {
    VM_PART_STATE,
    VM_PART_STRING_TABLE,
    VM_PART_BUFFER,
    VM_PART_C_TYPES,
    VM_PART_COMPILER,
    VM_PART_COUNT
};

/* The state's size leaves out the main thread, which is an object. */
uint64_t vm_part_size(struct reader *reader, const struct heap_layout *layout, vm_address global,
                      enum vm_part part);
