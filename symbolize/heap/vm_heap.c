#include "symbolize/heap/vm_heap.h"

bool vm_heap_init(struct vm_heap *heap, struct reader *reader, const struct vm_layout *layout,
                  vm_address global, uint64_t readable_size)
{
    enum {
        MODE_AMONG_ROOTS = 3,
        /* An intact heap is scanned about once, and its prototypes twice. */
        SCANS = 4
    };
    *heap = (struct vm_heap){.reader = reader, .global = global, .budget = SCANS * readable_size};
    if (!heap_layout_init(&heap->layout, layout))
        return false;
    heap->main_thread = global_main_thread(reader, layout, global);
    heap->c_types = global_c_types(reader, &heap->layout, global);
    heap->mode_string =
        read_ref(reader, layout, ref_element(layout, member(global, heap->layout.roots), MODE_AMONG_ROOTS));
    heap->damage_count += !string_equals(reader, layout, heap->mode_string, "__mode", strlen("__mode"));
    return true;
}

bool vm_heap_may_scan(struct vm_heap *heap, vm_address address, uint64_t size)
{
    if (size && (size > heap->budget || !reader_reach(heap->reader, address, 1) ||
                 !reader_reach(heap->reader, address + size - 1, 1))) {
        heap->damage_count++;
        return false;
    }
    heap->budget -= size;
    return true;
}

void vm_heap_read_ahead(struct vm_heap *heap, vm_address address, uint64_t size)
{
    if (!size || !vm_heap_may_scan(heap, address, size))
        return;
    for (uint64_t done = READER_PAGE_SIZE; done < size; done += READER_PAGE_SIZE)
        reader_try_page(heap->reader, address + done);
}
