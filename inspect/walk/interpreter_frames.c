#include "inspect/walk/interpreter_frames.h"

#include "inspect/walk/activation.h"
#include "inspect/walk/lua_stack.h"
#include "inspect/walk/moved_stack.h"
#include "inspect/walk/running_builtin.h"
#include "inspect/walk/torn_frame.h"

/* Returns 0 if the value is unavailable. */
static uint64_t fetch(const struct walk *walk, const struct activation *activation, unsigned source)
{
    const struct vm_layout *layout = activation->layout;
    if (source == SOURCE_THREAD)
        return read_u64(walk->reader, member(activation->thread, layout->thread.base));
    if (source == SOURCE_SAVED_PC)
        return read_ref(walk->reader, layout, member(activation->c_frame, layout->c_frame.pc));
    if (!register_known(&walk->registers, source))
        return 0;
    return walk->registers.value[source] & reference_mask(layout);
}

static vm_address base_by_rule(const struct walk *walk, const struct activation *activation,
                               const struct interpreter_rule *rule)
{
    uint64_t link = rule->flags & RULE_CALLEE_HAS_BASE ? fetch(walk, activation, rule->pc) : 0;
    if ((link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_CONTINUATION)
        return fetch(walk, activation, REGISTER_BASE) - (link - LUA_FRAME_CONTINUATION);
    vm_address value = fetch(walk, activation, rule->base);
    return value && rule->flags & RULE_BASE_AT_FUNCTION
               ? member(value, function_slot_distance(activation->layout))
               : value;
}

static uint64_t link_by_rule(const struct walk *walk, const struct activation *activation,
                             const struct interpreter_rule *rule, vm_address base)
{
    uint64_t value = fetch(walk, activation, rule->link);
    uint64_t distance = value & ~(uint64_t)LUA_FRAME_TYPE_MASK;
    switch (rule->link_form) {
    case LINK_FLIPPED:
        return value ^ LUA_FRAME_C;
    case LINK_TO_C:
        return distance | LUA_FRAME_C;
    case LINK_TO_PCALL:
        return distance | LUA_FRAME_PCALL;
    case LINK_TO_CONTINUATION:
        return distance | LUA_FRAME_CONTINUATION;
    case LINK_TO_C_LESS_BASE:
        return (uint32_t)(value + base) | LUA_FRAME_C;
    case LINK_CONTINUATION_PARENT:
        return (base - value) | LUA_FRAME_CONTINUATION;
    default:
        return value;
    }
}

static vm_address pc_by_rule(const struct walk *walk, const struct activation *activation,
                             const struct interpreter_rule *rule)
{
    if (rule->pc_form == PC_AT_HEADER)
        return PC_OF_HEADER;
    /* On a hot call the lowest bit is a flag. */
    vm_address pc = fetch(walk, activation, rule->pc) & ~(vm_address)3;
    return pc && rule->pc_form == PC_AT ? pc + 4 : pc;
}

static struct lua_position top_frame(const struct walk *walk, const struct activation *activation,
                                     const struct interpreter_rule *rule, vm_address base)
{
    struct lua_position top = lua_frame_at(walk->reader, activation->layout, base);
    if (rule->pc_form == PC_CALL_LINK) {
        /* The frame at `base` may not belong to this activation, so start from the callee's frame. The
         * exception is a callee that is not callable, for which the error has pushed a dummy frame. */
        uint64_t link = fetch(walk, activation, rule->pc);
        if (!link_is_pc(link) && !(top.link == link && lua_frame_is_dummy(activation, &top)))
            return (struct lua_position){.base = base + (link & ~(uint64_t)LUA_FRAME_TYPE_MASK),
                                         .function = activation->thread,
                                         .link = link};
    }
    if (rule->link != SOURCE_FRAME) {
        /* An error or a tail call moves L->base away from the frame whose link the register holds. */
        uint64_t link = link_by_rule(walk, activation, rule, base);
        bool moved = rule->flags & RULE_TRY_FRAME_LINK && rule->base == SOURCE_THREAD && top.link != link &&
                     (!link || lua_frame_has_caller(walk->reader, activation->layout, top));
        if (!moved)
            top.link = link;
    }
    if (rule->base == SOURCE_THREAD && !walk->classified)
        mend_torn_frame(walk, activation, &top);
    if (rule->function != SOURCE_FRAME)
        top.function =
            rule->function == SOURCE_NONE ? activation->thread : fetch(walk, activation, rule->function);
    top.pc = pc_by_rule(walk, activation, rule);
    return top;
}

__attribute__((cold, noinline)) static void try_pc(const struct walk *walk,
                                                   const struct activation *activation,
                                                   struct lua_position top, vm_address pc,
                                                   struct frame *frame)
{
    struct frame other;
    top.pc = pc;
    if (lua_frame_describe(walk->reader, activation->layout, &top, &other) &&
        other.position != POSITION_UNKNOWN)
        *frame = other;
}

static void improve_position(const struct walk *walk, const struct activation *activation,
                             const struct interpreter_rule *rule, struct lua_position top,
                             struct frame *frame)
{
    const struct vm_layout *layout = activation->layout;
    /* A helper that raises an error has saved the error's PC in the C frame. */
    bool in_error_handler = walk->classified && rule->pc_form == PC_AT_HEADER;
    if (rule->base == SOURCE_THREAD && (frame->position == POSITION_UNKNOWN || in_error_handler))
        try_pc(walk, activation, top, fetch(walk, activation, SOURCE_SAVED_PC), frame);
    /* Where a trace has replaced a return, the interpreter runs the copy that the trace keeps. */
    if (frame->position == POSITION_UNKNOWN && top.pc && layout->features & VM_FEATURE_TRACES) {
        vm_address trace = member(top.pc - 4, -layout->trace.start_instruction);
        try_pc(walk, activation, top,
               read_ref(walk->reader, layout, member(trace, layout->trace.start_pc)) + 4, frame);
    }
}

/* Returns false if there should be a function and there is none. */
static bool add_top_function(struct walk *walk, const struct activation *activation,
                             const struct interpreter_rule *rule, struct lua_position top)
{
    struct frame frame = {.kind = FRAME_UNKNOWN};
    bool is_absent = lua_frame_is_dummy(activation, &top);
    bool is_valid = !is_absent && lua_frame_describe(walk->reader, activation->layout, &top, &frame);
    if (frame.kind == FRAME_LUA) {
        improve_position(walk, activation, rule, top, &frame);
        is_absent = rule->flags & RULE_BUILTIN_ONLY ||
                    (rule->flags & RULE_CALLS_FUNCTION && frame.position == POSITION_UNKNOWN);
        is_valid = !is_absent;
    }
    /* A builtin in the stack slot may be a result. But once a helper has L->base, it is a pcall that
     * caught an error. */
    bool may_be_result = rule->flags & RULE_IN_OWN_HANDLER && rule->base != SOURCE_THREAD;
    uint32_t builtin = !is_valid || may_be_result ? running_builtin(walk, activation, rule) : 0;
    if (builtin)
        frame = (struct frame){.kind = FRAME_BUILTIN, .position = builtin};
    if (builtin || is_valid)
        walk_add_lua(walk, activation, frame);
    return builtin || is_valid || is_absent || rule->flags & RULE_BUILTIN_ONLY;
}

static bool is_callback_frame(struct reader *reader, const struct vm_layout *layout,
                              struct lua_position position)
{
    return (position.link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_CONTINUATION &&
           lua_frame_step(reader, layout, &position) == LUA_STEP_TO_C;
}

/* A vararg frame repeats the function of the frame below.
 * In a freed stack, a link may only seem to be one. */
static bool is_false_vararg(struct reader *reader, const struct activation *activation,
                            struct lua_position top)
{
    struct lua_position below = top;
    return (top.link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_VARARG && !lua_frame_is_dummy(activation, &top) &&
           lua_frame_step(reader, activation->layout, &below) == LUA_STEP_TO_VARARG &&
           below.function != top.function;
}

/* Returns the base below the frames, or 0 after adding a FRAME_UNKNOWN. */
static vm_address add_frames_from(struct walk *walk, const struct activation *activation,
                                  const struct interpreter_rule *rule, vm_address base)
{
    struct lua_position top = top_frame(walk, activation, rule, base);
    if (rule->flags & RULE_CALLBACK && !is_callback_frame(walk->reader, activation->layout, top))
        return base;
    bool is_sound =
        base > BASE_LOST && !(rule->base == SOURCE_THREAD && is_false_vararg(walk->reader, activation, top));
    if (is_sound && add_top_function(walk, activation, rule, top))
        return lua_stack_walk_callers(walk, activation, top);
    walk_add_lua(walk, activation,
                 (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_INTERPRETER_STATE});
    return 0;
}

void add_interpreter_frames(struct walk *walk, const struct activation *activation,
                            const struct interpreter_rule *rule)
{
    vm_address base = activation_resumed_base(walk, activation);
    if (!base)
        base = base_by_rule(walk, activation, rule);
    if (rule->kind == RULE_EMPTY) {
        if (base && rule->base != SOURCE_THREAD)
            activation_close(walk, activation, base);
        return;
    }
    struct walk_mark mark = walk_mark(walk);
    vm_address below = add_frames_from(walk, activation, rule, base);
    vm_address moved = base_in_moved_stack(walk, activation, base, below);
    if (moved) {
        walk_go_back(walk, mark);
        below = add_frames_from(walk, activation, rule, moved);
    }
    activation_close(walk, activation, below);
}

static const struct interpreter_rule *rule_of_call(const struct activation *activation,
                                                   vm_address return_address)
{
    const struct interpreter_rule *rule = interpreter_rule_at(activation->build, return_address - 1);
    return rule && (rule->kind == RULE_FRAMES || rule->kind == RULE_EMPTY) ? rule : NULL;
}

/* How well a call fits what the activation is known to be doing; at least 1. A wrong choice must not give
 * wrong frames. All calls that hand over L->base give the same ones, and any other call gives none without
 * its registers. So prefer the first kind only in a C function, where L->base is sure to have been handed
 * over. */
static unsigned rank_of_call(const struct interpreter_rule *rule, bool is_empty, bool is_in_c)
{
    bool fits_kind = (rule->kind == RULE_EMPTY) == is_empty;
    bool fits_base = (rule->base == SOURCE_THREAD) == is_in_c;
    return 1U + 2U * fits_kind + fits_base;
}

/* Where a callee may save it anywhere in its frame, earlier calls may have left theirs there too. */
vm_address interpreter_return_address(const struct walk *walk, const struct activation *activation)
{
    vm_address found = return_address_in_register(&walk->registers);
    if (rule_of_call(activation, found))
        return found;
    bool is_empty = (int32_t)read_u32(walk->reader, member(activation->c_frame,
                                                           activation->layout->c_frame.result_count)) < 0;
    bool is_in_c = walk->classified || declared_state(walk->reader, activation) == VM_STATE_C;
    unsigned best = 0;
    found = 0;
    for (vm_address slot = first_return_slot(&walk->registers, activation->c_frame);
         slot < activation->c_frame; slot += sizeof slot) {
        vm_address address = return_address_at(walk->reader, slot);
        const struct interpreter_rule *rule = rule_of_call(activation, address);
        unsigned rank = rule ? rank_of_call(rule, is_empty, is_in_c) : 0;
        if (rank > best) {
            best = rank;
            found = address;
        }
    }
    return found;
}
