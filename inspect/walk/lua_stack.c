#include "inspect/walk/lua_stack.h"

#include "inspect/walk/plain_callers.h"

struct lua_position lua_frame_at(struct reader *reader, const struct vm_layout *layout, vm_address base)
{
    struct lua_position position = {.base = base};
    if (layout->gc64) {
        position.function = read_u64(reader, base - 16);
        position.link = read_u64(reader, base - 8);
    } else {
        uint64_t slot = read_u64(reader, base - 8);
        position.function = slot & UINT32_MAX;
        position.link = slot >> 32;
    }
    return position;
}

bool lua_frame_is_dummy(const struct activation *activation, const struct lua_position *position)
{
    return untag(position->function) == activation->thread;
}

static uint32_t position_in(struct reader *reader, const struct vm_layout *layout, vm_address function,
                            vm_address pc)
{
    if (pc == PC_OF_HEADER)
        return 0;
    vm_address bytecode = read_ref(reader, layout, member(function, layout->function.bytecode));
    uint64_t index = (pc - bytecode) / 4 - 1;
    uint32_t count =
        read_u32(reader, member(bytecode, layout->prototype.bytecode_count - layout->prototype.size));
    return index < count ? (uint32_t)index : POSITION_UNKNOWN;
}

bool lua_frame_describe(struct reader *reader, const struct vm_layout *layout,
                        const struct lua_position *position, struct frame *out)
{
    /* A register may hold the function without its tag. */
    vm_address function = untag(position->function);
    if (!(has_no_tag(position->function) || has_function_tag(position->function)) ||
        object_type_of(reader, layout, function) != OBJECT_FUNCTION)
        return false;
    uint8_t id = function_id(reader, layout, function);
    if (id == FUNCTION_LUA)
        *out = (struct frame){function, position_in(reader, layout, function, position->pc), FRAME_LUA, 0};
    else if (id == FUNCTION_C)
        *out = (struct frame){read_u64(reader, member(function, layout->function.c_function)),
                              function_upvalue_count(reader, layout, function) ? (uint32_t)function : 0,
                              FRAME_C_FUNCTION, 0};
    else
        *out = (struct frame){function, id, FRAME_BUILTIN, 0};
    return true;
}

static enum lua_step step_through_continuation(struct reader *reader, const struct vm_layout *layout,
                                               struct lua_position *position, vm_address parent)
{
    uint64_t continuation = read_ref(reader, layout, member(position->base, -continuation_distance(layout)));
    vm_address pc = read_ref(reader, layout, member(position->base, -continuation_pc_distance(layout)));
    *position = lua_frame_at(reader, layout, parent);
    position->pc = pc;
    if (continuation == CONTINUATION_TAIL_CALL) {
        /* The parent holds the function that is to replace it, which has not begun,
         * and its link was put aside. */
        position->function = position->pc = 0;
        position->link = pc;
        return LUA_STEP_TO_REPLACED;
    }
    return continuation == CONTINUATION_FFI_CALLBACK ? LUA_STEP_TO_C : LUA_STEP_TO_CALLER;
}

enum lua_step lua_frame_step(struct reader *reader, const struct vm_layout *layout,
                             struct lua_position *position)
{
    uint64_t link = position->link;
    if (link_is_pc(link)) {
        uint32_t call = read_u32(reader, link - 4);
        uint64_t distance = call_slot_offset(call) + (uint64_t)function_slot_distance(layout);
        *position = lua_frame_at(reader, layout, position->base - distance);
        position->pc = link;
        return call ? LUA_STEP_TO_CALLER : LUA_STEP_FAILED;
    }
    uint64_t distance = link & ~(uint64_t)LUA_FRAME_TYPE_MASK;
    vm_address parent = position->base - distance;
    if (distance == 0 || distance > MAX_LUA_STACK_SIZE)
        return LUA_STEP_FAILED;
    if (link_is_to_c(link)) {
        position->base = parent;
        return LUA_STEP_TO_C;
    }
    if ((link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_CONTINUATION)
        return step_through_continuation(reader, layout, position, parent);
    *position = lua_frame_at(reader, layout, parent);
    return (link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_VARARG ? LUA_STEP_TO_VARARG : LUA_STEP_TO_CALLER;
}

bool lua_frame_has_caller(struct reader *reader, const struct vm_layout *layout, struct lua_position position)
{
    struct frame frame;
    enum lua_step step = lua_frame_step(reader, layout, &position);
    return step == LUA_STEP_TO_C || step == LUA_STEP_TO_REPLACED ||
           (step != LUA_STEP_FAILED && lua_frame_describe(reader, layout, &position, &frame) &&
            (step == LUA_STEP_TO_VARARG || frame.position != POSITION_UNKNOWN));
}

vm_address lua_stack_walk_callers(struct walk *walk, const struct activation *activation,
                                  struct lua_position top)
{
    struct lua_position position = top;
    while (top.base - position.base < MAX_LUA_STACK_SIZE) {
        add_plain_callers(walk, activation, &position);
        if (walk->finished)
            return position.base;
        bool is_continuation = (position.link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_CONTINUATION;
        enum lua_step step = lua_frame_step(walk->reader, activation->layout, &position);
        if (step == LUA_STEP_TO_C)
            return position.base;
        if (step == LUA_STEP_TO_VARARG || step == LUA_STEP_TO_REPLACED ||
            (step == LUA_STEP_TO_CALLER && lua_frame_is_dummy(activation, &position)))
            continue;
        struct frame frame;
        if (step == LUA_STEP_FAILED ||
            !lua_frame_describe(walk->reader, activation->layout, &position, &frame) ||
            frame.position == POSITION_UNKNOWN)
            break;
        frame.flags = is_continuation ? FRAME_AWAITS_CONTINUATION : 0;
        walk_add_lua(walk, activation, frame);
    }
    walk_add_lua(walk, activation, (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_LUA_FRAME});
    return 0;
}
