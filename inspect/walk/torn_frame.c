#include "inspect/walk/torn_frame.h"

enum {
    STACK_WORDS = 128
};

static bool try_link(struct reader *reader, const struct vm_layout *layout, struct lua_position *top,
                     uint64_t link)
{
    struct lua_position trial = {.base = top->base, .link = link};
    struct frame caller;
    if (lua_frame_step(reader, layout, &trial) != LUA_STEP_TO_CALLER ||
        !lua_frame_describe(reader, layout, &trial, &caller) || caller.kind != FRAME_LUA ||
        caller.position == POSITION_UNKNOWN)
        return false;
    top->link = link;
    return true;
}

/* The link is in `slot`, or else in one of the C code's variables. */
static void find_link(const struct walk *walk, const struct vm_layout *layout, struct lua_position *top,
                      vm_address slot)
{
    struct reader *reader = walk->reader;
    const uint64_t *registers = walk->innermost->value;
    bool found = try_link(reader, layout, top, read_ref(reader, layout, slot));
    for (unsigned number = 0; number < GENERAL_REGISTER_COUNT && !found; number++)
        found = try_link(reader, layout, top, registers[number]);
    for (vm_address word = 0; word < STACK_WORDS && !found && !layout->gc64; word++)
        found = try_link(reader, layout, top, read_u32(reader, registers[REGISTER_SP] + 4 * word));
}

/* The builtin's frame is copied up to make room for a continuation, and later back. */
__attribute__((cold, noinline)) static void
mend_stitch(const struct walk *walk, const struct vm_layout *layout, struct lua_position *top)
{
    struct frame frame;
    vm_address moved = top->base + VALUE_SIZE * (vm_address)(2 + layout->gc64);
    struct lua_position copy = lua_frame_at(walk->reader, layout, moved);
    bool has_function = lua_frame_describe(walk->reader, layout, top, &frame);
    if ((has_function && lua_frame_has_caller(walk->reader, layout, *top)) ||
        !lua_frame_describe(walk->reader, layout, &copy, &frame) || frame.kind == FRAME_LUA)
        return;
    top->function = copy.function;
    if (!try_link(walk->reader, layout, top, top->link) && !try_link(walk->reader, layout, top, copy.link))
        find_link(walk, layout, top, member(moved, -continuation_pc_distance(layout)));
}

void mend_torn_frame(const struct walk *walk, const struct activation *activation, struct lua_position *top)
{
    const struct vm_layout *layout = activation->layout;
    if (!layout->gc64 && top->link == (uint32_t)~OBJECT_FUNCTION)
        find_link(walk, layout, top,
                  read_u64(walk->reader, member(activation->thread, layout->thread.top)) + 4);
    else if (walk->in_protected_call && declared_state(walk->reader, activation) == VM_STATE_RECORD)
        mend_stitch(walk, layout, top);
}
