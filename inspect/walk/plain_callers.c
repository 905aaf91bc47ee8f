#include "inspect/walk/plain_callers.h"

/* Compiled once for each size of a reference. */
__attribute__((always_inline)) static inline void add_callers(struct walk *walk,
                                                              const struct activation *activation,
                                                              struct lua_position *position, size_t ref_size)
{
    struct reader *reader = walk->reader;
    const struct vm_layout *layout = activation->layout;
    const uint32_t type_at = (uint32_t)layout->object.type, id_at = (uint32_t)layout->function.builtin_id;
    const uint32_t bytecode_at = (uint32_t)layout->function.bytecode;
    const int32_t count_at = layout->prototype.bytecode_count - layout->prototype.size;
    vm_address base = position->base;
    uint64_t link = position->link;
    struct lua_run run = {0};
    while (link_is_pc(link)) {
        uint32_t call = read_u32(reader, link - 4);
        vm_address caller_base = base - call_slot_offset(call) - 2 * ref_size;
        vm_address slots = caller_base - 2 * ref_size;
        uint64_t slot = read_unsigned(reader, slots, ref_size);
        vm_address function = untag(slot);
        if (!call || (ref_size == 8 && !has_function_tag(slot)) ||
            read_u8(reader, function + type_at) != OBJECT_FUNCTION ||
            read_u8(reader, function + id_at) != FUNCTION_LUA)
            break;
        vm_address bytecode = read_unsigned(reader, function + bytecode_at, ref_size);
        uint64_t index = (link - bytecode) / 4 - 1;
        if (index >= read_u32(reader, member(bytecode, count_at)))
            break;
        base = caller_base;
        link = read_unsigned(reader, slots + ref_size, ref_size);
        if (!walk_add_in_run(walk, activation, &run, (struct frame){function, (uint32_t)index, FRAME_LUA, 0}))
            break;
    }
    position->base = base;
    position->link = link;
}

void add_plain_callers(struct walk *walk, const struct activation *activation, struct lua_position *position)
{
    if (walk->finished)
        return;
    if (activation->layout->gc64)
        add_callers(walk, activation, position, 8);
    else
        add_callers(walk, activation, position, 4);
}
