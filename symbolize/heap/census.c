#include "symbolize/heap/census.h"

#include "symbolize/heap/references.h"

enum {
    /* A traversal reads no more of a string, a userdata or a cdata. Chunk names are the exception. */
    READ_OF_CONTENTS = 256,
    PROGRESS_INTERVAL = 1 << 16
};

static void read_ahead(struct vm_heap *heap, const struct object_blocks *object, enum object_type type)
{
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    struct block own = object->blocks[0];
    if (type == OBJECT_STRING || type == OBJECT_USERDATA || type == OBJECT_CDATA) {
        reader_reach(reader, own.address + READ_OF_CONTENTS, 1);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(object->blocks); i++)
        vm_heap_read_ahead(heap, object->blocks[i].address, object->blocks[i].size);
    if (type == OBJECT_PROTOTYPE) {
        vm_address name = prototype_chunk_name(reader, vm, own.address);
        uint32_t length = string_length(reader, vm, name);
        for (uint32_t at = 0; at < length + READER_PAGE_SIZE && at <= PROTOTYPE_MAX_CHUNK_NAME;
             at += READER_PAGE_SIZE)
            reader_reach(reader, string_text(vm, name) + at, 1);
    } else if (type == OBJECT_THREAD) {
        reader_reach(reader,
                     member(read_u64(reader, member(own.address, vm->thread.c_frame)), vm->c_frame.pc), 1);
    }
}

/* Returns NULL if there is no object, or it was listed already. */
static struct mark *add_object(struct heap_census *census, vm_address object)
{
    struct vm_heap *heap = census->heap;
    enum object_type type = object_type_of(heap->reader, heap->layout.vm, object);
    struct mark *mark = type_is_allocated(type) ? mark_add(&census->marks, object) : NULL;
    if (!mark)
        return NULL;
    struct object_blocks blocks = vm_heap_blocks(heap, object, type);
    uint64_t size = counted_size(census, &blocks);
    heap->damage_count += size != object_blocks_size(&blocks);
    struct heap_amount *amount = &census->amounts.of_type[type];
    amount->bytes += size;
    census->counted_bytes += size;
    if (++amount->objects % PROGRESS_INTERVAL == 0 && census->show_progress)
        census->show_progress("Listing objects",
                              (double)census->counted_bytes / (double)census->collector_bytes);
    if (census->reads_ahead)
        read_ahead(heap, &blocks, type);
    if (type == OBJECT_PROTOTYPE)
        *ARRAY_PUSH(census->prototypes) = object;
    if (type == OBJECT_STRING && read_u8(heap->reader, member(object, heap->layout.marks)) & MARK_FIXED)
        *ARRAY_PUSH(census->fixed_strings) = object;
    return mark;
}

static void note_break(struct heap_census *census)
{
    census->is_partial = true;
    census->heap->damage_count++;
}

/* `last` is 0 for a list that ends with no next object. An open upvalue is in its thread's list only. */
static void add_list(struct heap_census *census, vm_address object, vm_address last, bool may_hold_threads)
{
    struct reader *reader = census->heap->reader;
    const struct heap_layout *layout = &census->heap->layout;
    for (; object; object = object == last ? 0 : read_ref(reader, layout->vm, object)) {
        if (!add_object(census, object)) {
            note_break(census);
            return;
        }
        if (may_hold_threads && object_type_of(reader, layout->vm, object) == OBJECT_THREAD)
            add_list(census, read_ref(reader, layout->vm, member(object, layout->open_upvalues)), 0, false);
    }
}

static void add_strings(struct heap_census *census)
{
    enum {
        USES_SECOND_HASH = 1
    };
    struct vm_heap *heap = census->heap;
    const struct vm_layout *vm = heap->layout.vm;
    struct string_table table = global_string_table(heap->reader, &heap->layout, heap->global);
    if (!vm_heap_may_scan(heap, table.chains, table.chain_count * (uint32_t)reference_size(vm)))
        table.chain_count = 0;
    for (int64_t i = 0; i < (int64_t)table.chain_count; i++) {
        vm_address first = read_ref(heap->reader, vm, ref_element(vm, table.chains, i));
        add_list(census, first & ~(vm_address)USES_SECOND_HASH, 0, false);
    }
    /* While the table is resized or swept, some strings are in no chain. */
    census->is_partial |= census->amounts.of_type[OBJECT_STRING].objects != table.string_count;
}

static void add_parts(struct heap_census *census)
{
    struct vm_heap *heap = census->heap;
    const struct vm_layout *vm = heap->layout.vm;
    for (enum vm_part part = 0; part < VM_PART_COUNT; part++) {
        uint64_t size = vm_part_size(heap->reader, &heap->layout, heap->global, part);
        census->parts[part] = size <= census->collector_bytes ? size : 0;
        census->counted_bytes += census->parts[part];
    }
    if (!census->reads_ahead)
        return;
    vm_heap_read_ahead(heap, heap->main_thread, (uint32_t)heap->layout.state_size);
    vm_heap_read_ahead(heap, heap->c_types.entries,
                       (uint64_t)heap->c_types.count * (uint32_t)heap->c_types.entry_size);
    vm_address jit = member(heap->global, vm->global.jit);
    if (vm->features & VM_FEATURE_TRACES)
        vm_heap_read_ahead(heap, read_u64(heap->reader, member(jit, vm->jit.traces)),
                           (uint64_t)read_u32(heap->reader, member(jit, vm->jit.trace_capacity)) *
                               (uint32_t)reference_size(vm));
}

struct lost_search {
    struct heap_census *census;
    ARRAY(vm_address) pending;
};

static void add_if_lost(void *context, const struct reference *reference)
{
    struct lost_search *search = context;
    const struct vm_heap *heap = search->census->heap;
    struct mark *mark = mark_of(&search->census->marks, reference->object);
    if (!mark && (!reference->type ||
                  object_type_of(heap->reader, heap->layout.vm, reference->object) == reference->type))
        mark = add_object(search->census, reference->object);
    if (!mark || mark->is_traced)
        return;
    mark->is_traced = true;
    *ARRAY_PUSH(search->pending) = reference->object;
}

static void add_reachable(struct heap_census *census)
{
    struct vm_heap *heap = census->heap;
    struct lost_search search = {.census = census};
    struct reference_visitor visitor = {add_if_lost, &search};
    /* The traversal that follows counts the same damage. */
    uint64_t damage_count = heap->damage_count;
    visit_roots(heap, visitor);
    while (search.pending.count) {
        vm_address object = search.pending.items[--search.pending.count];
        visit_references(heap, object, object_type_of(heap->reader, heap->layout.vm, object), visitor);
    }
    heap->damage_count = damage_count;
    free(search.pending.items);
}

void heap_census_take(struct heap_census *census)
{
    struct vm_heap *heap = census->heap;
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    marks_init(&census->marks);
    census->collector_bytes = global_allocated_bytes(reader, &heap->layout, heap->global);
    add_parts(census);
    /* The main thread comes after all other objects but userdata. */
    add_list(census, read_ref(reader, vm, member(heap->global, vm->global.gc_root)), 0, true);
    if (!mark_of(&census->marks, heap->main_thread)) {
        note_break(census);
        add_list(census, heap->main_thread, 0, true);
    }
    /* Objects that await their finalizer are in a circular list, and the VM points to its last member. */
    vm_address last = read_ref(reader, vm, member(heap->global, heap->layout.finalizing));
    if (last)
        add_list(census, read_ref(reader, vm, last), last, false);
    add_strings(census);
    if (census->is_partial)
        add_reachable(census);
}

void heap_census_deinit(struct heap_census *census)
{
    address_map_deinit(&census->marks);
    free(census->prototypes.items);
    free(census->fixed_strings.items);
}
