/* The interpreter moves between frames in a handful of idioms, the same in every build since 2.1.0-beta3:
 *
 *   call        BASE := callee's;  PC := its link;  [BASE-link] := PC;  PC := callee's bytecode
 *   tail call   PC := [BASE-link];  [BASE-function] := callee;  PC := callee's bytecode
 *   return      PC := [BASE-link];  results overwrite the function and the link;  then, by the link's type,
 *               BASE := the function's slot less the size that the call at PC gives, or
 *               BASE -= the distance that PC holds
 *   helper      L->base := BASE;  call;  BASE is loaded again if the helper may have moved the stack
 */
#include "symbolize/interpreter/arch/arm64/effects.h"

#include "inspect/luajit/frame.h"

struct step {
    const struct vm_layout *layout;
    const struct machine_instruction *instruction;
    struct knowledge *knowledge;
};

static enum meaning meaning_of(const struct knowledge *knowledge, unsigned number)
{
    return number < REGISTER_SP ? knowledge->places[number] : MEANS_NOTHING;
}

static bool has_link_in_register(const struct knowledge *knowledge)
{
    return place_of_link(knowledge) < REGISTER_COUNT;
}

static bool is_in_c_frame(const struct step *step, int32_t offset, int32_t member_offset)
{
    int16_t stack_offset = step->knowledge->stack_offset;
    return step->instruction->access.base == REGISTER_SP && stack_offset != STACK_OFFSET_UNKNOWN &&
           offset == stack_offset + member_offset;
}

static void store_thread_base(struct knowledge *knowledge, unsigned source)
{
    enum meaning stored = meaning_of(knowledge, source);
    if (stored == MEANS_PARENT_BASE) {
        /* A return to C gives up its frames. */
        move_anchor(knowledge, source, SLOT_INTACT, SLOT_INTACT);
        knowledge->kind = RULE_EMPTY;
    } else if (stored == MEANS_LINK + LINK_CONTINUATION_PARENT) {
        /* Of the continuations, only an FFI callback's stores its parent before it has become the anchor. */
        move_anchor(knowledge, source, SLOT_LOST, SLOT_INTACT);
        knowledge->in_callback = true;
    }
    knowledge->thread_has_base = meaning_of(knowledge, source) == MEANS_BASE;
}

static void overwrite_frame(const struct step *step, int32_t offset)
{
    struct knowledge *knowledge = step->knowledge;
    const struct access *store = &step->instruction->access;
    if (meaning_of(knowledge, store->base) == MEANS_BASE) {
        if (!store->is_indexed && offset == -function_slot_distance(step->layout))
            knowledge->function_slot = SLOT_LOST;
        if (!store->is_indexed && offset == -link_slot_distance(step->layout))
            knowledge->link_slot = SLOT_LOST;
    } else if (has_link_in_register(knowledge)) {
        /* Results are copied down through other pointers too, but only once the link has been fetched. */
        lower_trust(&knowledge->link_slot, SLOT_DOUBTFUL);
        if (offset < 0)
            knowledge->function_slot = knowledge->link_slot = SLOT_LOST;
    }
}

static void apply_store(const struct step *step, unsigned source, int32_t offset)
{
    const struct vm_layout *layout = step->layout;
    struct knowledge *knowledge = step->knowledge;
    unsigned base = step->instruction->access.base;
    if (base == REGISTER_SP) {
        if (is_in_c_frame(step, offset, layout->c_frame.pc))
            knowledge->places[PLACE_SAVED_PC] = (uint8_t)meaning_of(knowledge, source);
        if (source == REGISTER_LR)
            knowledge->unsaved &= (uint8_t)~RULE_RETURN_UNSAVED;
    } else if (base == REGISTER_THREAD) {
        if (offset == layout->thread.base)
            store_thread_base(knowledge, source);
    } else if (base == REGISTER_GLOBAL) {
        if (knowledge->kind == RULE_EXIT && offset == layout->global.jit + layout->jit.parent)
            knowledge->exit = EXIT_IN_JIT_STATE;
    } else {
        overwrite_frame(step, offset);
    }
}

static enum meaning load_link(struct knowledge *knowledge)
{
    if (knowledge->kind == RULE_EMPTY)
        knowledge->function_slot = SLOT_LOST; /* a coroutine is resumed, and its yield is over */
    knowledge->kind = RULE_FRAMES;
    knowledge->at_header = false;
    knowledge->link_slot = SLOT_INTACT;
    if (!is_pc(knowledge->places[PLACE_SAVED_PC]))
        lower_trust(&knowledge->function_slot, SLOT_DOUBTFUL);
    return MEANS_LINK;
}

static enum meaning load_pc(const struct step *step, int32_t offset)
{
    const struct vm_layout *layout = step->layout;
    struct knowledge *knowledge = step->knowledge;
    unsigned base = step->instruction->access.base;
    if (is_in_c_frame(step, offset, layout->c_frame.pc))
        return knowledge->places[PLACE_SAVED_PC];
    if (base == REGISTER_CALLEE && offset == layout->function.bytecode) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_INTACT, SLOT_INTACT);
        knowledge->places[REGISTER_CALLEE] = MEANS_NOTHING;
        return MEANS_PC_AT;
    }
    if (offset != -link_slot_distance(layout))
        return MEANS_NOTHING;
    /* A return goes on through pcall's frame. */
    if (meaning_of(knowledge, base) == MEANS_PARENT_BASE)
        move_anchor(knowledge, base, SLOT_INTACT, SLOT_INTACT);
    return meaning_of(knowledge, base) == MEANS_BASE ? load_link(knowledge) : MEANS_NOTHING;
}

static enum meaning load(const struct step *step, unsigned target, int32_t offset)
{
    const struct access *access = &step->instruction->access;
    if (access->is_indexed)
        return MEANS_NOTHING;
    if (target == REGISTER_BYTECODE)
        return load_pc(step, offset);
    /* A callback gets its thread as a helper's result. */
    bool is_thread =
        access->base == REGISTER_THREAD || (step->knowledge->in_callback && access->base == REGISTER_X0);
    if (target != REGISTER_BASE || !is_thread || offset != step->layout->thread.base ||
        step->knowledge->kind == RULE_EXIT)
        return MEANS_NOTHING;
    step->knowledge->thread_has_base = true;
    step->knowledge->base_may_be_stale = false;
    return MEANS_BASE;
}

static void apply_access(const struct step *step)
{
    struct knowledge *knowledge = step->knowledge;
    const struct access *access = &step->instruction->access;
    for (int i = 0; i < access->count; i++) {
        unsigned number = access->is_vector ? (unsigned)ZERO_REGISTER : access->registers[i];
        int32_t offset = access->offset + i * access->size;
        if (!access->is_load)
            apply_store(step, number, offset);
        else if (number != ZERO_REGISTER)
            knowledge->places[number] = (uint8_t)load(step, number, offset);
    }
    bool is_fetch = access->movement && is_pc(meaning_of(knowledge, access->base));
    knowledge->at_header &= !is_fetch;
    if (access->movement)
        knowledge->places[access->base] = is_fetch ? MEANS_PC_AFTER : MEANS_NOTHING;
}

/* A comparison steps over its jump and back, and that leaves it at the same line. Anything else that is
 * computed into PC is the target of a branch. */
static enum meaning compute_pc(const struct step *step, struct sum sum)
{
    const struct machine_instruction *next = step->instruction + 1;
    bool is_from_itself = sum.is_sum && sum.from == REGISTER_BYTECODE;
    if (is_from_itself)
        return sum.addend < 0 && next->operation == OPERATION_JUMP ? MEANS_PC_AT : MEANS_PC_AFTER;
    /* A loop that enters its trace branches only to read the bytecode before the target. */
    if (sum.is_sum && !sum.addend && next->access.count && next->access.base == sum.from &&
        next->access.offset < 0)
        return MEANS_PC_AFTER;
    bool is_choice = (step->instruction->word & 0xffe00c00) == 0x9a800000;
    /* A jump's distance has a bias, and a link has a type in its low bits. */
    return is_choice || (sum.is_sum && sum.addend <= 0) ? MEANS_PC_AT : MEANS_NOTHING;
}

static enum meaning subtract(const struct step *step, unsigned target, enum meaning left)
{
    struct knowledge *knowledge = step->knowledge;
    enum meaning right = meaning_of(knowledge, bit_field(step->instruction->word, 16, 5));
    if (left == MEANS_FUNCTION_SLOT && knowledge->places[REGISTER_BYTECODE] == MEANS_LINK) {
        move_anchor(knowledge, target, SLOT_INTACT, SLOT_INTACT);
        knowledge->places[REGISTER_BYTECODE] = MEANS_PC_AFTER;
        return MEANS_BASE;
    }
    if (left == MEANS_BASE && right == MEANS_VARARG_DISTANCE) {
        move_anchor(knowledge, target, SLOT_DOUBTFUL, SLOT_INTACT);
        return MEANS_BASE;
    }
    return left == MEANS_BASE && right == MEANS_DISTANCE_DOWN ? MEANS_PARENT_BASE : MEANS_NOTHING;
}

/* What an instruction that is no load leaves in `target`. */
static enum meaning result_of(const struct step *step, unsigned target)
{
    enum {
        FLIP_VARARG_TYPE = 0xd2400400 >> 10, /* eor, with #3 */
        CLEAR_TYPE = 0x927df000 >> 10        /* and, with #~7 */
    };
    struct knowledge *knowledge = step->knowledge;
    uint32_t word = step->instruction->word;
    struct sum sum = sum_of(word);
    enum meaning left = meaning_of(knowledge, sum.is_sum ? sum.from : bit_field(word, 5, 5));
    if (target == REGISTER_BYTECODE && is_pc(knowledge->places[target]))
        return compute_pc(step, sum);
    if (sum.is_sum && !sum.addend && target == REGISTER_BASE && left == MEANS_NOTHING &&
        knowledge->at_header) {
        /* Up into a vararg frame. */
        move_anchor(knowledge, target, SLOT_INTACT, SLOT_INTACT);
        knowledge->places[REGISTER_BYTECODE] = MEANS_PC_AFTER;
        return MEANS_BASE;
    }
    if (sum.is_sum && sum.addend)
        return left == MEANS_BASE && sum.addend == -function_slot_distance(step->layout) ? MEANS_FUNCTION_SLOT
                                                                                         : MEANS_NOTHING;
    if (sum.is_sum)
        return left;
    if ((word & 0xffe00000) == 0xcb000000)
        return subtract(step, target, left);
    if (left == MEANS_LINK && word >> 10 == FLIP_VARARG_TYPE)
        return MEANS_VARARG_DISTANCE;
    return left == MEANS_LINK && word >> 10 == CLEAR_TYPE ? MEANS_DISTANCE_DOWN : MEANS_NOTHING;
}

int32_t stack_lowered_by(const struct machine_instruction *instruction)
{
    struct sum sum = sum_of(instruction->word);
    if (sum.is_sum && sum.to == REGISTER_SP && sum.from == REGISTER_SP)
        return -sum.addend;
    return instruction->access.count && instruction->access.base == REGISTER_SP
               ? -instruction->access.movement
               : 0;
}

/* An error lands here. If pcall caught it, the code goes on to load BASE, which is pcall's. */
static void land(const struct machine_instruction *instruction, struct knowledge *knowledge)
{
    while (!is_branch(instruction) && instruction->operation != OPERATION_TRAP &&
           !writes(instruction, REGISTER_BASE))
        instruction++;
    knowledge->thread_has_base = writes(instruction, REGISTER_BASE);
    knowledge->kind = knowledge->thread_has_base ? RULE_FRAMES : RULE_EMPTY;
    knowledge->function_slot = knowledge->link_slot = SLOT_INTACT;
}

static void move_stack_pointer(const struct machine_instruction *instruction, struct knowledge *knowledge)
{
    int32_t lowered = stack_lowered_by(instruction);
    if (!lowered) {
        knowledge->stack_offset = 0; /* it is only ever set to a C frame */
        if (knowledge->kind == RULE_SUBROUTINE)
            land(instruction, knowledge);
    } else if (knowledge->stack_offset != STACK_OFFSET_UNKNOWN) {
        knowledge->stack_offset = (int16_t)(knowledge->stack_offset + lowered);
        if (lowered < 0 && knowledge->stack_offset < 0)
            *knowledge = (struct knowledge){.reached = true,
                                            .kind = RULE_EMPTY,
                                            .stack_offset = knowledge->stack_offset,
                                            .unsaved = RULE_REGISTERS_UNSAVED | RULE_RETURN_UNSAVED};
    }
}

void apply_instruction(const struct vm_layout *layout, const struct machine_instruction *instruction,
                       struct knowledge *knowledge)
{
    struct step step = {layout, instruction, knowledge};
    /* The first of the caller's registers is changed only when all are saved. */
    if (instruction->written & CALLEE_SAVED_REGISTERS & ~(UINT64_C(1) << REGISTER_FP))
        knowledge->unsaved = 0;
    if (knowledge->kind != RULE_SUBROUTINE && instruction->access.count) {
        apply_access(&step);
    } else if (knowledge->kind != RULE_SUBROUTINE && instruction->written) {
        unsigned target = (unsigned)__builtin_ctzll(instruction->written);
        enum meaning result = result_of(&step, target);
        knowledge->places[target] = (uint8_t)result;
    }
    if (writes(instruction, REGISTER_SP))
        move_stack_pointer(instruction, knowledge);
}

void apply_condition(const struct machine_instruction *branch, struct knowledge *knowledge)
{
    /* TBZ on LUA_FRAME_PROTECTED, of a link that is known to be neither a PC nor C's. */
    bool is_continuation = (branch->word & 0xfff80000) == 0x36100000 &&
                           meaning_of(knowledge, bit_field(branch->word, 0, 5)) == MEANS_LINK;
    unsigned parent = place_of(knowledge, MEANS_PARENT_BASE);
    if (is_continuation && parent != PLACE_COUNT)
        knowledge->places[parent] = MEANS_LINK + LINK_CONTINUATION_PARENT;
}

/* The paths of different calls join, each with its caller's base in another place. So the callee's frame is
 * the anchor as soon as it has a base and a link. It shows no function until the callee is known to be one.
 */
void apply_arrival(const struct machine_instruction *instruction, struct knowledge *knowledge)
{
    if (instruction->is_calling) {
        move_anchor(knowledge, REGISTER_BASE, SLOT_LOST, SLOT_LOST);
        knowledge->places[REGISTER_BYTECODE] = MEANS_LINK;
    }
    /* In old builds, xpcall gives up with BASE moved, and its fallback then takes that for a frame. */
    if (loads(instruction, REGISTER_BYTECODE, REGISTER_BASE))
        knowledge->places[REGISTER_BASE] = MEANS_BASE;
    knowledge->places[REGISTER_CALLEE] =
        instruction->has_callee ? (uint8_t)MEANS_CALLEE : knowledge->places[REGISTER_CALLEE];
}
