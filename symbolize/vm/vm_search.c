#include "symbolize/vm/vm_search.h"

#include "inspect/luajit/object.h"

enum {
    MAX_THREAD_SIZE = 256,
    OBJECT_ALIGNMENT = 8,
    PIECE_SIZE = 16 * READER_PAGE_SIZE
};

/* LuaJIT allocates the main thread and the global_State as one block, in that order. */
static bool lies_just_below(vm_address main_thread, vm_address global)
{
    return global - main_thread - 1 < MAX_THREAD_SIZE;
}

static vm_address main_thread_of(struct reader *reader, const struct vm_layout *layout, vm_address global)
{
    return read_ref(reader, layout, member(global, layout->global.main_thread));
}

/* Two copies of LuaJIT may share a layout. A VM's dispatch table points into its own interpreter. */
static bool belongs_to(struct reader *reader, const struct vm_build *build, vm_address global)
{
    const struct vm_layout *layout = build->layout;
    return layout->global.dispatch == LAYOUT_ABSENT ||
           read_u64(reader, member(global, layout->global.dispatch)) - build->interpreter_start <
               layout->interpreter_size;
}

bool vm_is_open(struct reader *reader, const struct vm_build *build, vm_address global)
{
    const struct vm_layout *layout = build->layout;
    vm_address main_thread = main_thread_of(reader, layout, global);
    /* lua_close leaves the main thread alone in the list of objects, and the freed block may stay mapped. */
    return lies_just_below(main_thread, global) &&
           read_u8(reader, member(main_thread, layout->object.type)) == OBJECT_THREAD &&
           read_ref(reader, layout, member(main_thread, layout->thread.global)) == global &&
           (layout->global.gc_root == LAYOUT_ABSENT ||
            read_ref(reader, layout, member(global, layout->global.gc_root)) != main_thread) &&
           belongs_to(reader, build, global);
}

void vm_list_add(found_vm_list *vms, struct reader *reader, const struct vm_build *build, vm_address global)
{
    for (size_t i = 0; i < vms->count; i++)
        if (vms->items[i].global == global)
            return;
    if (vm_is_open(reader, build, global))
        *ARRAY_PUSH(*vms) = (struct found_vm){build, global, main_thread_of(reader, build->layout, global)};
}

/* Tries each aligned word as a reference to a main thread. */
static void search_bytes(struct reader *reader, const struct vm_build *build, vm_address start,
                         const uint8_t *bytes, size_t size, found_vm_list *vms)
{
    const struct vm_layout *layout = build->layout;
    const vm_address first_global = member(start, -layout->global.main_thread);
    const uint64_t mask = reference_mask(layout);
    const size_t skew = (size_t)layout->global.main_thread % OBJECT_ALIGNMENT;
    for (size_t at = 0; at + sizeof mask <= size; at += OBJECT_ALIGNMENT) {
        vm_address reference = load_unsigned(bytes + at, sizeof mask) >> 8 * skew & mask;
        if (__builtin_expect(lies_just_below(reference, first_global + at + skew), 0) &&
            first_global + at + skew - reference >= (vm_address)layout->thread.c_frame)
            vm_list_add(vms, reader, build, first_global + at + skew);
    }
}

void vm_search(struct reader *reader, const struct vm_build *build, struct address_range range,
               found_vm_list *vms)
{
    if (!build->layout->gc64 && range.end > UINT32_MAX)
        range.end = (vm_address)UINT32_MAX + 1;
    uint8_t *bytes = allocate(PIECE_SIZE, 1);
    for (vm_address start = range.start; start < range.end; start += PIECE_SIZE) {
        size_t size = range.end - start < PIECE_SIZE ? range.end - start : PIECE_SIZE;
        reader_forget(reader);
        if (reader_copy_guess(reader, start, bytes, size)) {
            search_bytes(reader, build, start, bytes, size, vms);
            continue;
        }
        for (size_t at = 0; at < size; at += READER_PAGE_SIZE)
            if (reader_copy_guess(reader, start + at, bytes, READER_PAGE_SIZE))
                search_bytes(reader, build, start + at, bytes, READER_PAGE_SIZE, vms);
    }
    free(bytes);
}

void vm_search_builds(struct reader *reader, const struct target *target, struct address_range range,
                      found_vm_list *vms)
{
    for (const struct vm_build *build = target->builds; build < target->builds + TARGET_MAX_VM_BUILDS;
         build++)
        if (build->interpreter_start)
            vm_search(reader, build, range, vms);
}
