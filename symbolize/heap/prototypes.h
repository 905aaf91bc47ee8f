/* The prototypes of a heap, decoded when a name is needed. */
#pragma once

#include "symbolize/heap/vm_heap.h"
#include "symbolize/lua/prototype.h"

struct heap_prototypes {
    struct vm_heap *heap;
    struct opcode_map opcodes;
    struct decoded_prototype *decoded;
    struct record_prototype *record; /* room for one */
};

void heap_prototypes_init(struct heap_prototypes *prototypes, struct vm_heap *heap,
                          const struct vm_description *description);
void heap_prototypes_deinit(struct heap_prototypes *prototypes);

/* It lasts as long as `prototypes`. NULL if it is damaged. */
const struct prototype *heap_prototype_at(struct heap_prototypes *prototypes, vm_address address);
