#include "symbolize/heap/prototypes.h"

#include <uthash.h>

#include "base/allocate.h"
#include "inspect/encode/prototype_record.h"

enum {
    RECORD_ROOM = 1 << 20
};

struct decoded_prototype {
    vm_address address;
    struct prototype *prototype;
    UT_hash_handle hh;
};

void heap_prototypes_init(struct heap_prototypes *prototypes, struct vm_heap *heap,
                          const struct vm_description *description)
{
    *prototypes = (struct heap_prototypes){.heap = heap, .record = allocate(1, RECORD_ROOM)};
    opcode_map_init(&prototypes->opcodes, description);
}

void heap_prototypes_deinit(struct heap_prototypes *prototypes)
{
    struct decoded_prototype *decoded = prototypes->decoded;
    HASH_CLEAR(hh, prototypes->decoded);
    while (decoded) {
        struct decoded_prototype *next = decoded->hh.next;
        prototype_release(decoded->prototype);
        free(decoded);
        decoded = next;
    }
    free(prototypes->record);
}

const struct prototype *heap_prototype_at(struct heap_prototypes *prototypes, vm_address address)
{
    struct decoded_prototype *decoded;
    HASH_FIND(hh, prototypes->decoded, &address, sizeof address, decoded);
    if (decoded)
        return decoded->prototype;
    struct vm_heap *heap = prototypes->heap;
    decoded = allocate(1, sizeof *decoded);
    decoded->address = address;
    uint32_t room = heap->budget < RECORD_ROOM ? (uint32_t)heap->budget : RECORD_ROOM;
    uint32_t size = encode_prototype(heap->reader, heap->layout.vm, address, prototypes->record, room);
    heap->budget -= size;
    if (size)
        decoded->prototype =
            prototype_decode(prototypes->record, size, heap->layout.vm, &prototypes->opcodes);
    HASH_ADD(hh, prototypes->decoded, address, sizeof address, decoded);
    return decoded->prototype;
}
