#include "inspect/walk/moved_stack.h"

#include "inspect/walk/lua_stack.h"

/* The stack slots beyond L->maxstack. */
enum {
    STACK_RESERVE = 16 * 8
};

/* A guessed base is right if the links from it lead exactly to the bottom of the stack. */
static bool leads_to_bottom(struct reader *reader, const struct vm_layout *layout, vm_address base,
                            vm_address bottom)
{
    while (base > bottom) {
        struct lua_position position = lua_frame_at(reader, layout, base);
        if (lua_frame_step(reader, layout, &position) == LUA_STEP_FAILED)
            return false;
        base = position.base;
    }
    return base == bottom;
}

/* A stack's first slot holds its thread. */
static bool holds_frame(const struct walk *walk, const struct activation *activation, vm_address start,
                        uint64_t offset)
{
    const struct vm_layout *layout = activation->layout;
    struct lua_position bottom = {0};
    return start % 8 == 0 && start >= READER_PAGE_SIZE &&
           reader_copy_guess(walk->reader, start, &bottom.function, (size_t)reference_size(layout)) &&
           lua_frame_is_dummy(activation, &bottom) &&
           leads_to_bottom(walk->reader, layout, start + offset,
                           member(start, function_slot_distance(layout)));
}

/* Other memory can look like a stack: a closure also holds the thread, and a block's size looks like a link.
 * An allocator overwrites only the first words of a freed block, unless it unmaps all of it. */
static bool may_be_copy(struct reader *reader, vm_address old_start, vm_address start)
{
    enum {
        FIRST_INTACT_SLOT = 8,
        SMALLEST_STACK_SLOTS = 40
    };
    uint64_t old[SMALLEST_STACK_SLOTS - FIRST_INTACT_SLOT], copy[sizeof old / sizeof *old];
    uint64_t offset = FIRST_INTACT_SLOT * sizeof *old;
    return !reader_copy(reader, old_start + offset, old, sizeof old) ||
           (reader_copy_guess(reader, start + offset, copy, sizeof copy) &&
            memcmp(old, copy, sizeof old) == 0);
}

/* The old stack is freed, and only the allocator knows the new one:
 * in a register, or saved on the C stack. */
__attribute__((cold, noinline)) static vm_address base_in_new_stack(const struct walk *walk,
                                                                    const struct activation *activation,
                                                                    vm_address old_start, vm_address base)
{
    enum {
        CHUNK_HEADER = 16,
        MAX_WORDS = 96
    };
    vm_address word = walk->innermost->value[REGISTER_SP];
    for (unsigned i = 0; i < GENERAL_REGISTER_COUNT + MAX_WORDS && word < activation->c_frame; i++) {
        uint64_t value =
            i < GENERAL_REGISTER_COUNT ? walk->innermost->value[i] : read_u64(walk->reader, (word += 8) - 8);
        for (vm_address start = value; start - value <= CHUNK_HEADER; start += CHUNK_HEADER)
            if (start != old_start && holds_frame(walk, activation, start, base - old_start) &&
                may_be_copy(walk->reader, old_start, start))
                return base - old_start + start;
    }
    return 0;
}

/* For one instruction L->stack is new and L->maxstack old, and the old stack may lie between them.
 * L->stacksize, which follows L->cframe, detects that. */
static bool bounds_agree(struct reader *reader, const struct activation *activation, uint64_t size)
{
    uint64_t slots = read_u32(reader, member(activation->thread, activation->layout->thread.c_frame + 8));
    return slots * 8 - size <= STACK_RESERVE;
}

/* L->stack is new already. The code that moves it has the old address, or the distance, in some register.
 * Other values may lead to a frame as well. The right one fits the old L->maxstack while that is still there;
 * after that it is the highest, as the others point into the old stack. */
__attribute__((cold, noinline)) static vm_address base_in_present_stack(const struct walk *walk,
                                                                        const struct activation *activation,
                                                                        vm_address start, vm_address end,
                                                                        vm_address base)
{
    vm_address bottom = member(start, function_slot_distance(activation->layout));
    vm_address best = bottom;
    for (unsigned i = 0; i < 2 * GENERAL_REGISTER_COUNT; i++) {
        uint64_t value = walk->innermost->value[i / 2];
        uint64_t distance = i % 2 ? value : start - value;
        vm_address moved = base + distance;
        if (!distance || moved <= bottom || moved - start >= MAX_LUA_STACK_SIZE ||
            !leads_to_bottom(walk->reader, activation->layout, moved, bottom))
            continue;
        if (bounds_agree(walk->reader, activation, end + distance - start))
            return moved;
        best = moved > best ? moved : best;
    }
    return best == bottom ? 0 : best;
}

vm_address base_in_moved_stack(const struct walk *walk, const struct activation *activation, vm_address base,
                               vm_address below)
{
    const struct vm_layout *layout = activation->layout;
    if (walk->stack->in_vm_code || base < READER_PAGE_SIZE || (walk->finished && below))
        return 0;
    vm_address start = read_ref(walk->reader, layout, member(activation->thread, layout->thread.stack));
    vm_address end = read_ref(walk->reader, layout, member(activation->thread, layout->thread.max_stack));
    vm_address bottom = member(start, function_slot_distance(layout));
    bool is_in_bounds =
        base >= start && base <= end + STACK_RESERVE && bounds_agree(walk->reader, activation, end - start);

    /* The allocator's free-list pointers in a freed stack can look like frame links, but they do not end
     * where frames do. */
    bool has_outer = read_u64(walk->reader, member(activation->c_frame, layout->c_frame.previous));
    if (is_in_bounds)
        return below == bottom || (has_outer && below > bottom)
                   ? 0
                   : base_in_new_stack(walk, activation, start, base);
    return below && leads_to_bottom(walk->reader, layout, base, bottom)
               ? 0
               : base_in_present_stack(walk, activation, start, end, base);
}
