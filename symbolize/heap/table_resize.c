#include "symbolize/heap/table_resize.h"

#include "inspect/luajit/table.h"

enum {
    /* A smaller hash part is within the census's normal error, and holds little. */
    LEAST_NODES = 64,
    CHECKED_NODES = 4096
};

static uint64_t word_at(const struct thread_words *words, size_t index)
{
    return index < words->register_count ? words->registers[index]
                                         : words->stack[index - words->register_count];
}

/* A table is resized when its hash part is full, so many of its nodes are chained to others. */
static bool is_hash_part(const struct vm_heap *heap, vm_address nodes, uint32_t count)
{
    const struct vm_layout *vm = heap->layout.vm;
    struct table_parts parts = {.nodes = nodes};
    uint64_t node_size = (uint32_t)vm->table.node_size;
    uint32_t chained = 0;
    /* Check from both ends, so that a pointer into the middle of the hash part is rejected. */
    for (uint32_t i = 0; i < count && i < CHECKED_NODES; i++) {
        vm_address node = table_node(vm, &parts, i % 2 ? count - 1 - i / 2 : i / 2);
        vm_address next = read_ref(heap->reader, vm, member(node, vm->table.node_next));
        if (!reader_reach(heap->reader, node, 1) ||
            (next && (next - nodes >= count * node_size || (next - nodes) % node_size)))
            return false;
        chained += next != 0;
    }
    return chained;
}

/* Of the tables that the threads know, the largest. It must have room for about what the old part held. */
static vm_address find_table(struct heap_census *census, uint32_t old_count)
{
    const struct vm_heap *heap = census->heap;
    vm_address found = 0;
    uint64_t most = old_count / 4;
    for (size_t i = 0; i < heap->words.register_count + heap->words.stack_count; i++) {
        vm_address table = word_at(&heap->words, i);
        if (!mark_of(&census->marks, table) ||
            object_type_of(heap->reader, heap->layout.vm, table) != OBJECT_TABLE)
            continue;
        struct table_parts parts = table_parts_of(heap->reader, heap->layout.vm, table);
        uint64_t room = (uint64_t)parts.array_size + parts.node_count;
        if (room > most) {
            most = room;
            found = table;
        }
    }
    return found;
}

void find_table_resize(struct heap_census *census)
{
    struct vm_heap *heap = census->heap;
    uint64_t node_size = (uint32_t)heap->layout.vm->table.node_size;
    uint64_t missed =
        census->collector_bytes > census->counted_bytes ? census->collector_bytes - census->counted_bytes : 0;
    uint32_t count = LEAST_NODES;
    while (count < UINT32_MAX / 4 && count * node_size * 3 / 2 < missed)
        count *= 2;
    vm_address table = missed >= count * node_size * 3 / 4 ? find_table(census, count) : 0;
    vm_address present = table_parts_of(heap->reader, heap->layout.vm, table).nodes;
    for (size_t i = 0; table && i < heap->words.register_count + heap->words.stack_count; i++) {
        vm_address nodes = word_at(&heap->words, i);
        if (nodes % 8 || nodes == present || !is_hash_part(heap, nodes, count))
            continue;
        if (census->reads_ahead)
            vm_heap_read_ahead(heap, nodes, count * node_size);
        heap->resize = (struct table_resize){table, nodes, count};
        census->amounts.of_type[OBJECT_TABLE].bytes += count * node_size;
        census->counted_bytes += count * node_size;
        return;
    }
}
