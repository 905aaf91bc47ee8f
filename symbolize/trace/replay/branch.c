/* Replays comparisons and loops. A guarded branch has a snapshot just before its guard, which resumes where
 * the trace did not go. */
#include "symbolize/trace/replay/replay.h"

enum {
    LOOP_VISIBLE_SLOT = 3 /* after the index, the limit and the step */
};

static bool is_numeric_loop(enum opcode opcode)
{
    return opcode >= OP_FORI && opcode <= OP_JFORL;
}

/* The second is where the jump goes. */
static bool targets_of_condition(const struct prototype *prototype, uint32_t position, uint32_t targets[2])
{
    if (position + 1 >= prototype->shape.bytecode_count)
        return false;
    targets[0] = position + 2;
    targets[1] = jump_target(prototype->code[position + 1], position + 1);
    return true;
}

bool branch_targets(const struct prototype *prototype, uint32_t position, uint32_t targets[2])
{
    struct instruction instruction = prototype->code[position];
    targets[0] = position + 1;
    targets[1] = jump_target(instruction, position);
    return is_numeric_loop(instruction.opcode) ||
           (instruction.opcode <= OP_ISNEP && targets_of_condition(prototype, position, targets));
}

static void offer_guarded(const struct replay *replay, const uint32_t targets[2])
{
    for (int side = 0; side < 2 && replay->state.cursor == replay->limit; side++) {
        struct replay next = *replay;
        next.state.branch_target = targets[!side];
        if (replay_meet_snapshot(&next, targets[side]))
            replay_offer(&next, COST_NONE);
    }
}

static struct operands compared_values(const struct replay *replay)
{
    struct instruction instruction = replay->instruction;
    struct operands operands = {2, {replay_get(replay, instruction.a), VALUE_UNKNOWN}};
    if (instruction.opcode <= OP_ISNEV)
        operands.values[1] = replay_get(replay, instruction.d);
    else if (instruction.opcode <= OP_ISNES)
        operands.values[1] = value_of_string_operand(replay, instruction.d);
    else if (instruction.opcode <= OP_ISNEN)
        operands.values[1] = value_of_number_operand(replay, instruction.d);
    else if (instruction.opcode <= OP_ISNEP)
        operands.values[1] = VALUE_NIL - instruction.d % 3U;
    return operands;
}

/* Whether types or constant strings say if the two are equal. */
static bool equality_is_known(const struct replay *replay, const struct operands *operands, bool *are_equal)
{
    enum ir_type left = value_type(replay, operands->values[0]),
                 right = value_type(replay, operands->values[1]);
    if (replay->instruction.opcode >= OP_ISEQV && value_is_whole_text(replay, operands->values[0]) &&
        value_is_whole_text(replay, operands->values[1])) {
        *are_equal = operands->values[0] == operands->values[1];
        return true;
    }
    *are_equal = left == right;
    return replay->instruction.opcode >= OP_ISEQV && left != IR_TYPE_NONE && right != IR_TYPE_NONE &&
           left != IR_TYPE_CDATA && right != IR_TYPE_CDATA && (left != right || left <= IR_TYPE_TRUE);
}

/* Objects that might have __eq, and C data whose type must be checked first, are compared after a snapshot
 * that resumes at the comparison itself. */
static uint32_t families_before_branch(const struct replay *replay, const struct operands *operands)
{
    enum ir_type type = value_type(replay, operands->values[0]);
    if (type == IR_TYPE_CDATA || value_type(replay, operands->values[1]) == IR_TYPE_CDATA)
        return FAMILY_COMPARE | FAMILY_FIELD | FAMILY_CONVERT;
    if (type == IR_TYPE_TABLE || type == IR_TYPE_USERDATA)
        return FAMILY_COMPARE | FAMILY_FIELD | FAMILY_ADDRESS | FAMILY_TABLE_LOAD;
    return FAMILY_CONVERT;
}

void step_compare(const struct replay *replay)
{
    enum opcode opcode = replay->instruction.opcode;
    struct operands operands = compared_values(replay);
    uint32_t targets[2];
    bool are_equal;
    if (!branch_targets(replay->prototype, replay->state.position, targets) ||
        operands.values[1] == VALUE_UNSET)
        return;
    if (equality_is_known(replay, &operands, &are_equal)) {
        replay_go_to(replay, targets[are_equal == ((opcode - OP_ISEQV) % 2 == 0)], COST_NONE);
        return;
    }
    if (value_type(replay, operands.values[0]) != IR_TYPE_NUMBER) {
        offer_metamethod_lookup(replay, opcode < OP_ISEQV ? "__lt" : "__eq", &operands);
        if (opcode == OP_ISLE || opcode == OP_ISGT)
            offer_metamethod_lookup(replay, "__le", &operands);
    }
    bool is_decided = (value_is_constant(operands.values[0]) && value_is_constant(operands.values[1])) ||
                      opcode >= OP_ISEQP || find_common(replay, FAMILY_COMPARE, &operands);
    uint32_t families = families_before_branch(replay, &operands);
    struct replay next = *replay;
    struct run run = run_begin(replay);
    do {
        next.state.cursor = run.end;
        offer_guarded(&next, targets);
        is_decided |= run.family == FAMILY_COMPARE;
        next.cost = replay->cost + run.cost;
        for (int side = 0; side < 2; side++)
            replay_go_to(&next, targets[side], is_decided ? COST_NONE : silence_cost(replay, &operands));
    } while (run_extend(replay, &run, families, &operands));
}

void step_guard(struct replay *replay)
{
    const uint32_t families = FAMILY_COMPARE | FAMILY_CONVERT | FAMILY_HELPER | FAMILY_FIELD | FAMILY_RAW |
                              FAMILY_STRING | FAMILY_BIT;
    bool is_loop = is_numeric_loop(replay->instruction.opcode);
    struct operands operands = is_loop ? (struct operands){1, {VALUE_UNKNOWN}} : compared_values(replay);
    bool takes_several = !is_loop && value_type(replay, operands.values[0]) != IR_TYPE_NUMBER;
    struct run run = run_begin(replay);
    replay_go_to(replay, replay->state.branch_target, COST_FOREIGN);
    while (run_extend(replay, &run, is_loop ? FAMILY_COMPARE : families, &operands)) {
        if (run.family != FAMILY_COMPARE)
            continue;
        replay->state.cursor = run.end;
        replay_go_to(replay, replay->state.branch_target, run.cost);
        if (!takes_several && value_type(replay, operands.values[1]) != IR_TYPE_CDATA)
            break;
    }
}

void step_test(const struct replay *replay)
{
    enum opcode opcode = replay->instruction.opcode;
    uint32_t value = replay_get(replay, replay->instruction.d), targets[2];
    enum ir_type type = value_type(replay, value);
    bool jumps = (type > IR_TYPE_FALSE) == (opcode == OP_ISTC || opcode == OP_IST);
    if (!targets_of_condition(replay->prototype, replay->state.position, targets))
        return;
    if (type == IR_TYPE_NONE || !jumps)
        replay_go_to(replay, targets[0], COST_NONE);
    struct replay next = *replay;
    if (opcode == OP_ISTC || opcode == OP_ISFC)
        replay_set(&next, replay->instruction.a, value);
    if (type == IR_TYPE_NONE || jumps)
        replay_go_to(&next, targets[1], COST_NONE);
}

void step_for(const struct replay *replay)
{
    int index_slot = replay->instruction.a;
    bool is_start = replay->instruction.opcode <= OP_JFORI;
    uint32_t targets[2], index = replay_get(replay, index_slot);
    branch_targets(replay->prototype, replay->state.position, targets);

    /* With constant bounds, an unrolled loop leaves nothing. */
    struct replay next = *replay;
    bool is_constant = value_is_constant(index);
    replay_set(&next, index_slot, is_constant ? VALUE_SOME_NUMBER : VALUE_UNKNOWN);
    replay_set(&next, index_slot + LOOP_VISIBLE_SLOT, is_start ? index : replay_get(&next, index_slot));
    for (int side = 0; side < 2; side++)
        replay_go_to(&next, targets[side], is_constant ? COST_NONE : COST_UNLIKELY);

    for (; next.state.cursor < replay->limit; next.state.cursor++) {
        const struct ir_entry *entry = ir_at(replay->ir, next.state.cursor);
        int slot = entry->left - replay->invocation.base - index_slot;
        bool loads_variable = entry->opcode == IR_SLOAD && slot >= 0 && slot < LOOP_VISIBLE_SLOT;
        if (!loads_variable && !ir_is_filler(entry) &&
            !(ir_family(entry) & (FAMILY_CONVERT | FAMILY_COMPARE)) &&
            !(ir_family(entry) == FAMILY_ADD && (entry->is_guard || !is_start)))
            return;
        if (entry->opcode == IR_ADD) {
            next.cost += replay_get(&next, index_slot) > IR_BASE_REF ? COST_FOREIGN : COST_NONE;
            replay_set(&next, index_slot, next.state.cursor);
            replay_set(&next, index_slot + LOOP_VISIBLE_SLOT, next.state.cursor);
        }
    }
    offer_guarded(&next, targets);
}

/* ITERN does the work of the ITERL after it too. */
void step_next(const struct replay *replay)
{
    uint32_t position = replay->state.position + 1;
    struct replay next = *replay;
    struct run run = run_begin(replay);
    while (run_extend(replay, &run, FAMILY_HELPER, &(struct operands){1, {VALUE_UNKNOWN}}))
        next.state.cursor = run.end;
    if (position >= replay->prototype->shape.bytecode_count)
        return;
    for (int slot = -1; slot < 2; slot++)
        replay_set(&next, replay->instruction.a + slot, VALUE_UNKNOWN);
    unsigned cost = run.end == run.start ? COST_UNLIKELY : COST_NONE;
    replay_go_to(&next, position + 1, cost);
    replay_go_to(&next, jump_target(replay->prototype->code[position], position), cost);
}

void step_iterate(const struct replay *replay)
{
    uint32_t value = replay_get(replay, replay->instruction.a), position = replay->state.position;
    enum ir_type type = value_type(replay, value);
    struct replay next = *replay;
    replay_set(&next, replay->instruction.a - 1, value);
    if (type != IR_TYPE_NIL)
        replay_go_to(&next, jump_target(replay->instruction, position), COST_NONE);
    if (type == IR_TYPE_NIL || type == IR_TYPE_NONE)
        replay_go_to(replay, position + 1, COST_NONE);
}
