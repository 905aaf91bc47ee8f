#include "agent/signal/moved_stack.h"

#include "agent/signal/lua_stack.h"

/* The slots that lie beyond L->maxstack. */
enum {
    STACK_RESERVE = 16 * 8
};

/* A frame is where we think it is if its links lead exactly to the bottom of the stack. */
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

vm_address follow_moved_stack(const struct walk *walk, const struct activation *activation, vm_address base)
{
    const struct vm_layout *layout = activation->layout;
    vm_address start = read_ref(walk->reader, layout, member(activation->thread, layout->thread.stack));
    vm_address end = read_ref(walk->reader, layout, member(activation->thread, layout->thread.max_stack));
    vm_address bottom = member(start, function_slot_distance(layout));
    if (base >= start && base <= end + STACK_RESERVE)
        return base;

    /* The code that moves the stack has the old address, or the distance, in some register. */
    for (unsigned number = 0; number < REGISTER_PC; number++) {
        uint64_t value = walk->innermost->value[number];
        const vm_address candidates[] = {base - value + start, base + value};
        for (size_t i = 0; i < 2 && register_known(walk->innermost, number); i++)
            if (candidates[i] > bottom && candidates[i] <= end + STACK_RESERVE &&
                leads_to_bottom(walk->reader, layout, candidates[i], bottom))
                return candidates[i];
    }
    return base;
}
