/* The interpreter moves between frames in a handful of idioms, the same in every build since 2.1.0-beta3:
 *
 *   call        BASE := callee's;  [BASE-link] := PC;  PC := callee's bytecode
 *   tail call   PC := [BASE-link];  [BASE-function] := callee;  PC := callee's bytecode
 *   return      PC := [BASE-link];  results overwrite the function and the link;  then, by the link's type,
 *               BASE -= the size that the call at PC gives, or BASE -= the distance that PC holds
 *   helper      L->base := BASE or RB := BASE;  call;  BASE is loaded again
 */
#include "symbolize/interpreter/arch/x86_64/effects.h"

#include "inspect/luajit/frame.h"

struct step {
    const struct vm_layout *layout;
    const struct machine_instruction *instruction;
    struct knowledge *knowledge;
};

static enum meaning meaning_of(const struct knowledge *knowledge, struct operand operand)
{
    bool whole = operand.kind == OPERAND_REGISTER && operand.size >= 4 && operand.base != NO_REGISTER;
    return whole ? knowledge->places[operand.base] : MEANS_NOTHING;
}

static enum meaning meaning_of_base(const struct knowledge *knowledge, struct operand address)
{
    bool based = address.kind == OPERAND_MEMORY && address.base != NO_REGISTER;
    return based ? knowledge->places[address.base] : MEANS_NOTHING;
}

static bool is_member(const struct step *step, struct operand address, enum meaning object, int64_t offset)
{
    return meaning_of_base(step->knowledge, address) == object && is_memory(address, address.base, offset);
}

static bool is_in_c_frame(const struct step *step, struct operand address, int32_t offset)
{
    int16_t stack_offset = step->knowledge->stack_offset;
    return stack_offset != STACK_OFFSET_UNKNOWN && is_memory(address, REGISTER_SP, stack_offset + offset);
}

static bool is_in_global(const struct step *step, struct operand address, int32_t offset)
{
    return is_memory(address, REGISTER_DISPATCH, (int64_t)offset - step->layout->global.dispatch);
}

static void overwrite_frame(const struct step *step, struct operand address, enum meaning stored)
{
    struct knowledge *knowledge = step->knowledge;
    int64_t function = -function_slot_distance(step->layout);
    int64_t link = -link_slot_distance(step->layout);
    if (meaning_of_base(knowledge, address) != MEANS_BASE || address.index != NO_REGISTER) {
        /* Results are copied down through other pointers too, but only once the link has been fetched. */
        bool may_reach = address.value < 0 || address.index != NO_REGISTER;
        if (may_reach && address.base != REGISTER_DISPATCH && place_of_link(knowledge) < REGISTER_COUNT)
            knowledge->function_slot = knowledge->link_slot = SLOT_LOST;
        return;
    }
    if (address.value == function) {
        knowledge->at_header = stored == MEANS_CALLEE;
        knowledge->function_slot = stored == MEANS_CALLEE ? SLOT_INTACT : SLOT_LOST;
    }
    if (address.value <= link && address.value + address.size > link)
        knowledge->link_slot = stored == MEANS_LINK && address.value == link ? SLOT_INTACT : SLOT_LOST;
}

static void apply_store(const struct step *step)
{
    struct knowledge *knowledge = step->knowledge;
    struct operand address = step->instruction->to;
    enum meaning stored = MEANS_NOTHING;
    if (step->instruction->operation == OPERATION_MOVE)
        stored = meaning_of(knowledge, step->instruction->from);

    if (is_in_c_frame(step, address, step->layout->c_frame.pc)) {
        knowledge->places[PLACE_SAVED_PC] = (uint8_t)stored;
    } else if (is_member(step, address, MEANS_THREAD, step->layout->thread.base)) {
        /* Of the continuations, only an FFI callback's stores its parent before it has become the anchor. */
        if (stored == MEANS_LINK + LINK_CONTINUATION_PARENT) {
            move_anchor(knowledge, step->instruction->from.base, SLOT_LOST, SLOT_INTACT);
            knowledge->in_callback = true;
            stored = MEANS_BASE;
        }
        knowledge->thread_has_base = stored == MEANS_BASE;
    } else if (is_in_global(step, address, step->layout->global.jit + step->layout->jit.parent)) {
        knowledge->exit = EXIT_IN_JIT_STATE;
    } else if (address.base != REGISTER_SP) {
        overwrite_frame(step, address, stored);
    }
}

static enum meaning load(const struct step *step, struct operand address)
{
    const struct vm_layout *layout = step->layout;
    struct knowledge *knowledge = step->knowledge;
    unsigned target = step->instruction->to.base;
    if (is_in_c_frame(step, address, layout->c_frame.thread) ||
        is_in_global(step, address, layout->global.current_thread))
        return MEANS_THREAD;
    if (is_in_c_frame(step, address, layout->c_frame.pc))
        return knowledge->places[PLACE_SAVED_PC];
    if (is_member(step, address, MEANS_THREAD, layout->thread.base) && target == REGISTER_BASE) {
        knowledge->thread_has_base = true;
        return MEANS_BASE;
    }
    if (target == REGISTER_RB && is_memory(address, REGISTER_RA, -function_slot_distance(layout)))
        return MEANS_CALLEE;
    if (is_member(step, address, MEANS_PC_AFTER, 0) || is_member(step, address, MEANS_PC_AT, 0))
        knowledge->at_header = false; /* the fetch */
    if (target != REGISTER_BYTECODE)
        return MEANS_NOTHING;

    if (is_member(step, address, MEANS_BASE, -link_slot_distance(layout))) {
        if (knowledge->kind == RULE_EMPTY)
            knowledge->function_slot = SLOT_LOST; /* a coroutine is resumed, and its yield is over */
        knowledge->kind = RULE_FRAMES;
        knowledge->at_header = false;
        knowledge->places[PLACE_SAVED_PC] = MEANS_NOTHING;
        lower_trust(&knowledge->function_slot, SLOT_DOUBTFUL);
        return MEANS_LINK;
    }
    if (is_member(step, address, MEANS_BASE, -continuation_pc_distance(layout)))
        return MEANS_CONTINUATION_PC;
    if (is_memory(address, REGISTER_RB, layout->function.bytecode)) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_INTACT, SLOT_INTACT);
        return MEANS_PC_AT;
    }
    return knowledge->stack_offset == STACK_OFFSET_UNKNOWN || knowledge->exit ? MEANS_PC_AT : MEANS_NOTHING;
}

static enum meaning compute_address(const struct step *step, struct operand address)
{
    enum meaning base = meaning_of_base(step->knowledge, address);
    if (is_pc(base)) {
        /* A loop that enters its trace branches only to read the bytecode before the target. */
        const struct operand next = step->instruction[1].from;
        bool looks_back = next.kind == OPERAND_MEMORY && next.base == address.base && next.value < 0;
        return address.index == NO_REGISTER || looks_back ? MEANS_PC_AFTER : MEANS_PC_AT;
    }
    if (is_member(step, address, MEANS_DISTANCE_UP, LUA_FRAME_CONTINUATION))
        return MEANS_CALL_LINK;
    if (is_member(step, address, MEANS_LINK, -LUA_FRAME_VARARG))
        return MEANS_VARARG_DISTANCE;
    if (is_member(step, address, MEANS_BASE, -function_slot_distance(step->layout)))
        lower_trust(&step->knowledge->function_slot, SLOT_DOUBTFUL); /* a helper is to put a result there */
    return MEANS_NOTHING;
}

static enum meaning subtract(const struct step *step, enum meaning left, struct operand right)
{
    if (meaning_of(step->knowledge, right) == MEANS_BASE) {
        if (left == MEANS_LINK + LINK_TO_C)
            return MEANS_LINK + LINK_TO_C_LESS_BASE;
        return step->instruction->to.base == REGISTER_BYTECODE ? MEANS_CALL_LINK : MEANS_DISTANCE_UP;
    }
    if (left == MEANS_BASE && meaning_of(step->knowledge, right) == MEANS_LINK + LINK_TO_CONTINUATION)
        return MEANS_LINK + LINK_CONTINUATION_PARENT;
    if (left == MEANS_LINK && is_constant(right, LUA_FRAME_VARARG))
        return MEANS_VARARG_DISTANCE;
    return is_pc(left) ? left : MEANS_NOTHING;
}

static enum meaning add(enum meaning left, struct operand right)
{
    if (left == MEANS_VARARG_DISTANCE && is_constant(right, LUA_FRAME_VARARG))
        return MEANS_LINK;
    if (is_pc(left))
        return MEANS_PC_AFTER;
    return left == MEANS_CALL_LINK ? left : MEANS_NOTHING;
}

/* What the instruction leaves in its first operand, a register. */
static enum meaning result_of(const struct step *step)
{
    const struct machine_instruction *instruction = step->instruction;
    struct operand from = instruction->from;
    enum meaning left = meaning_of(step->knowledge, instruction->to);
    switch (instruction->operation) {
    case OPERATION_MOVE:
        if (from.kind == OPERAND_MEMORY)
            return load(step, from);
        if (from.kind == OPERAND_CONSTANT && instruction->to.base == REGISTER_BYTECODE)
            return (from.value & LUA_FRAME_TYPE_MASK) == LUA_FRAME_PCALL ? MEANS_CALL_LINK : MEANS_NOTHING;
        return meaning_of(step->knowledge, from);
    case OPERATION_LOAD_ADDRESS:
        return compute_address(step, from);
    case OPERATION_ADD:
        return add(left, from);
    case OPERATION_SUBTRACT:
        return subtract(step, left, from);
    case OPERATION_XOR:
        return left == MEANS_LINK && is_constant(from, LUA_FRAME_C) ? MEANS_LINK + LINK_FLIPPED
                                                                    : MEANS_NOTHING;
    case OPERATION_AND:
        if (left == MEANS_LINK)
            return MEANS_DISTANCE_DOWN;
        return is_pc(left) || left > MEANS_LINK + LINK_FLIPPED ? left : MEANS_NOTHING;
    case OPERATION_OR:
        return is_pc(left) ? left : MEANS_NOTHING;
    default:
        return MEANS_NOTHING;
    }
}

/* Returns whether the instruction, which writes to BASE, moves the anchor; it is then fully applied. */
static bool move_base(const struct step *step)
{
    const struct machine_instruction *instruction = step->instruction;
    struct knowledge *knowledge = step->knowledge;
    enum meaning pc = knowledge->places[REGISTER_BYTECODE];
    enum meaning right = meaning_of(knowledge, instruction->from);
    bool subtracts = instruction->operation == OPERATION_SUBTRACT;
    const struct machine_instruction *next = instruction + 1;

    if (next->stores && is_memory(next->to, REGISTER_BASE, -link_slot_distance(step->layout)) &&
        is_register(next->from, REGISTER_BYTECODE)) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_INTACT, SLOT_LOST);
        knowledge->at_header = true;
        pc = MEANS_LINK;
    } else if (knowledge->places[REGISTER_BASE] != MEANS_BASE) { /* NOLINT(bugprone-branch-clone) */
        return false;
    } else if (instruction->operation == OPERATION_LOAD_ADDRESS && instruction->from.base == REGISTER_BASE &&
               instruction->from.index != NO_REGISTER && pc == MEANS_LINK) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_INTACT, SLOT_INTACT);
        pc = MEANS_PC_AFTER;
    } else if (subtracts && (right == MEANS_DISTANCE_DOWN || right == MEANS_LINK + LINK_TO_PCALL)) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_INTACT, SLOT_INTACT);
        pc = right == MEANS_DISTANCE_DOWN ? MEANS_CALL_LINK : MEANS_NOTHING;
    } else if (subtracts && right == MEANS_VARARG_DISTANCE) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_DOUBTFUL, SLOT_INTACT);
        pc = MEANS_NOTHING;
    } else if (instruction->operation == OPERATION_MOVE && is_register(instruction->from, REGISTER_RC) &&
               !knowledge->thread_has_base) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_INTACT, SLOT_INTACT); /* up into a vararg frame */
    } else {
        return false;
    }
    knowledge->places[REGISTER_BYTECODE] = (uint8_t)pc;
    return true;
}

/* A continuation that stands for a tail call gives up the anchor for its parent, whose link it has saved. */
static void adopt_continuation_parent(struct knowledge *knowledge)
{
    unsigned parent = place_of(knowledge, MEANS_LINK + LINK_CONTINUATION_PARENT);
    unsigned link = place_of(knowledge, MEANS_CONTINUATION_PC);
    if (parent == PLACE_COUNT || link == PLACE_COUNT || place_of(knowledge, MEANS_BASE) != PLACE_COUNT)
        return;
    move_anchor(knowledge, parent, SLOT_LOST, SLOT_LOST);
    knowledge->places[link] = MEANS_LINK;
}

static void move_stack_pointer(const struct machine_instruction *instruction, struct knowledge *knowledge)
{
    int64_t lowered = 0;
    if (instruction->operation == OPERATION_PUSH || instruction->operation == OPERATION_POP) {
        lowered = instruction->operation == OPERATION_PUSH ? 8 : -8;
    } else if (does_to(instruction, OPERATION_MOVE, REGISTER_SP)) {
        knowledge->stack_offset = 0; /* it is only ever set to a C frame */
        if (knowledge->kind == RULE_SUBROUTINE) {
            /* An error lands here. If pcall caught it, the C frame came with a flag,
             * and L->base is pcall's. */
            bool in_pcall = instruction->offset && instruction[-1].operation == OPERATION_AND;
            knowledge->kind = in_pcall ? RULE_FRAMES : RULE_EMPTY;
            knowledge->thread_has_base = in_pcall;
            knowledge->function_slot = knowledge->link_slot = SLOT_INTACT;
        }
    } else if (instruction->from.kind == OPERAND_CONSTANT) {
        lowered =
            instruction->operation == OPERATION_SUBTRACT ? instruction->from.value : -instruction->from.value;
    }
    if (knowledge->stack_offset != STACK_OFFSET_UNKNOWN)
        knowledge->stack_offset = (int16_t)(knowledge->stack_offset + lowered);
    if (knowledge->stack_offset < -8 && knowledge->stack_offset != STACK_OFFSET_UNKNOWN && lowered < 0) {
        /* The C frame is being dropped. */
        knowledge->kind = RULE_EMPTY;
        knowledge->thread_has_base = false;
        for (unsigned place = 0; place < PLACE_COUNT; place++)
            knowledge->places[place] = MEANS_NOTHING;
    }
}

void apply_instruction(const struct vm_layout *layout, const struct machine_instruction *instruction,
                       struct knowledge *knowledge)
{
    struct step step = {layout, instruction, knowledge};
    if (instruction->written & 1U << REGISTER_SP)
        move_stack_pointer(instruction, knowledge);
    if (knowledge->kind == RULE_SUBROUTINE)
        return;
    if (instruction->stores)
        apply_store(&step);
    if (is_register(instruction->to, REGISTER_BASE) && instruction->written & 1U << REGISTER_BASE &&
        move_base(&step))
        return;
    if (instruction->operation == OPERATION_NEGATE &&
        meaning_of(knowledge, instruction->to) == MEANS_LINK + LINK_TO_C_LESS_BASE) {
        move_anchor(knowledge, instruction->to.base, SLOT_INTACT, SLOT_INTACT);
        knowledge->kind = RULE_EMPTY;
        return;
    }
    /* The exit handler puts the exit's number together from two bytes, the high one last. */
    if (knowledge->kind == RULE_EXIT && does_to(instruction, OPERATION_MOVE, REGISTER_RAX) &&
        instruction->to.size == 1)
        knowledge->exit = EXIT_IN_REGISTER;

    bool to_register = instruction->to.kind == OPERAND_REGISTER && instruction->to.base != NO_REGISTER &&
                       (instruction->written & 1U << instruction->to.base) && instruction->to.size >= 4;
    enum meaning result = to_register ? result_of(&step) : MEANS_NOTHING;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (instruction->written & 1U << number)
            knowledge->places[number] = MEANS_NOTHING;
    if (to_register)
        knowledge->places[instruction->to.base] = (uint8_t)result;
    if (result == MEANS_CALL_LINK)
        knowledge->kind = RULE_FRAMES;
    adopt_continuation_parent(knowledge);
}

void apply_condition(const struct machine_instruction *branch, bool taken, struct knowledge *knowledge)
{
    if (branch->offset == 0 || branch->operation == OPERATION_JUMP_IF_OTHER)
        return;
    const struct machine_instruction *test = branch - 1;
    if (test->operation != OPERATION_TEST || meaning_of(knowledge, test->to) != MEANS_LINK + LINK_FLIPPED)
        return;
    bool zero = taken == (branch->operation == OPERATION_JUMP_IF_ZERO);
    if (is_constant(test->from, LUA_FRAME_PROTECTED))
        knowledge->places[test->to.base] = MEANS_LINK + (zero ? LINK_TO_CONTINUATION : LINK_TO_PCALL);
    else if (zero)
        knowledge->places[test->to.base] = MEANS_LINK + LINK_TO_C;
}
