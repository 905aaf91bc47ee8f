/* Replays calls. The trace is tied to each function that it calls, by a guard unless it is a constant. */
#include "symbolize/trace/replay/replay.h"

/* The function that the guard at `ref` checks for, and the value that it checks. */
static uint16_t guarded_function(const struct replay *replay, uint32_t ref, uint32_t *subject)
{
    const struct ir_entry *guard = ir_at(replay->ir, ref), *constant = ir_at(replay->ir, guard->right);
    *subject = guard->left;
    if (guard->opcode != IR_EQ)
        return NO_FUNCTION;
    if (ir_at(replay->ir, guard->left)->opcode != IR_FLOAD)
        return function_of_constant(replay->trace, guard->right);
    *subject = ir_at(replay->ir, guard->left)->left;
    if (constant->opcode == IR_KINT && !ir_is_constant(*subject))
        return function_of_constant(replay->trace, *subject);
    return constant->opcode == IR_KPTR ? function_at_pc(replay->trace, constant->value) : NO_FUNCTION;
}

/* By the guards before `end`. */
static uint16_t function_of_value(const struct replay *replay, uint32_t value, uint32_t end)
{
    for (uint32_t ref = ir_at(replay->ir, value)->first_equality, subject; ref && ref < end;
         ref = ir_at(replay->ir, ref)->next_equality) {
        uint16_t function = guarded_function(replay, ref, &subject);
        if (function != NO_FUNCTION && subject == value)
            return function;
    }
    return function_of_constant(replay->trace, value);
}

static bool is_tail_call(const struct replay *replay)
{
    return replay->prototype && opcode_is_tail_call(replay->instruction.opcode);
}

/* A vararg function has moved up, above its arguments. */
static uint16_t base_at_entry(const struct replay *replay)
{
    struct invocation invocation = replay->invocation;
    if (invocation.vararg_count == UNKNOWN_COUNT)
        return invocation.base;
    int moved =
        frame_overhead(replay->trace) + replay->prototype->shape.parameter_count + invocation.vararg_count;
    return (uint16_t)(invocation.base > moved ? invocation.base - moved : invocation.base);
}

/* The closure is in `slot`, and the arguments follow its frame. */
static void enter(struct replay next, uint16_t function, int slot, uint16_t argument_count, unsigned cost)
{
    int overhead = frame_overhead(next.trace);
    struct invocation callee = {next.state.invocation,
                                next.state.position,
                                function,
                                (uint16_t)(next.invocation.base + slot + overhead),
                                UNKNOWN_COUNT,
                                0,
                                0};
    if (is_tail_call(&next)) {
        int count = overhead + (argument_count == UNKNOWN_COUNT ? MAX_OPERANDS : argument_count);
        callee = (struct invocation){next.invocation.caller,
                                     next.invocation.call_position,
                                     function,
                                     base_at_entry(&next),
                                     UNKNOWN_COUNT,
                                     0,
                                     0};
        for (int i = 0; i < count; i++)
            replay_set(&next, callee.base - next.invocation.base - overhead + i, replay_get(&next, slot + i));
    }
    next.state.invocation = invocation_intern(next.trace, callee);
    next.state.position = 0;
    next.state.value_count = argument_count;
    if (next.state.invocation != NO_INVOCATION && callee.base < REPLAY_SLOTS)
        replay_offer(&next, cost);
}

/* After its guard, the trace recorder uses the constant instead of the value. */
static void pin_closure(struct replay *replay, int slot, uint32_t end)
{
    uint32_t value = replay_get(replay, slot);
    for (uint32_t ref = ir_at(replay->ir, value)->first_equality; ref && ref < end;
         ref = ir_at(replay->ir, ref)->next_equality) {
        const struct ir_entry *guard = ir_at(replay->ir, ref);
        if (guard->left == value && ir_is_constant(guard->right))
            replay_set(replay, slot, guard->right);
    }
}

static void enter_metamethod(const struct replay *replay, uint32_t cursor, uint16_t function,
                             uint32_t closure, const struct operands *operands, unsigned cost)
{
    int overhead = frame_overhead(replay->trace);
    enum opcode opcode = replay->instruction.opcode;
    bool is_call = !replay->prototype || (opcode >= OP_CALLM && opcode <= OP_ITERC);
    int slot = is_call ? replay->instruction.a : replay->prototype->shape.frame_size + overhead;
    struct replay next = *replay;
    next.state.cursor = cursor;
    replay_set(&next, slot, closure);
    pin_closure(&next, slot, cursor);
    for (uint32_t i = 0; i < operands->count; i++)
        replay_set(&next, slot + overhead + (int)i, opcode == OP_CAT ? VALUE_UNKNOWN : operands->values[i]);
    /* The constant comes first in these. */
    if (opcode >= OP_ADDNV && opcode <= OP_MODNV) {
        replay_set(&next, slot + overhead, operands->values[1]);
        replay_set(&next, slot + overhead + 1, operands->values[0]);
    }
    enter(next, function, slot, (uint16_t)operands->count, cost);
}

void offer_metamethod(const struct replay *replay, uint32_t cursor, const char *name,
                      const struct operands *operands, unsigned cost)
{
    uint32_t key = value_of_text(replay, name);
    for (uint32_t ref = cursor; key != VALUE_UNSET && (ref = ir_at(replay->ir, ref)->last_table_access);) {
        if (ir_at(replay->ir, ref)->opcode != IR_HLOAD || ir_access(replay->ir, ref).key != key)
            continue;
        uint16_t function = function_of_value(replay, ref, cursor);
        if (function != NO_FUNCTION)
            enter_metamethod(replay, cursor, function, ref, operands, cost);
        if (ref >= replay->state.cursor)
            return;
    }
}

void offer_metamethod_lookup(const struct replay *replay, const char *name, const struct operands *operands)
{
    struct run run = run_begin(replay);
    do {
        if (run.end == run.start || run.last->is_guard)
            offer_metamethod(replay, run.end, name, operands, run.cost);
    } while (run_extend(replay, &run, FAMILY_FIELD | FAMILY_COMPARE | FAMILY_ADDRESS | FAMILY_TABLE_LOAD,
                        operands) &&
             (run.family != FAMILY_ADDRESS ||
              value_is_metamethod_name(replay, ir_access(replay->ir, run.end - 1).key)));
}

void offer_any_metamethod(const struct replay *replay, uint32_t cursor, const struct operands *operands)
{
    const struct function *functions = replay->trace->functions;
    struct replay next = *replay;
    if (!guess_begin(&next, cursor))
        return;
    for (uint32_t i = 0; i < replay->trace->function_count; i++)
        if (functions[i].prototype && functions[i].constant &&
            guess_includes(&next, (uint16_t)i, operands->count))
            enter_metamethod(&next, cursor, (uint16_t)i, functions[i].constant, operands, COST_UNPROVEN);
}

/* A call of a C function, or of a C type to make an object, has no frame of its own. */
static void offer_c_call(const struct replay *replay, const struct operands *operands, bool is_sure)
{
    const uint32_t families = FAMILY_FIELD | FAMILY_COMPARE | FAMILY_CONVERT | FAMILY_ADD | FAMILY_MULTIPLY |
                              FAMILY_STRING | FAMILY_HELPER | FAMILY_RAW | FAMILY_FFI_CALL | FAMILY_BIT;
    uint32_t result = 0;
    struct replay next = *replay;
    for (struct run run = run_begin(replay); run_extend(replay, &run, families, operands);) {
        bool makes_object = run.last->opcode == IR_CNEW || run.last->opcode == IR_CNEWI;
        bool finishes = result && run.family == FAMILY_CONVERT && run.last->left == result;
        if (run.family == FAMILY_FFI_CALL || makes_object || finishes)
            result = run.end - 1;
        else if (run.family != FAMILY_RAW || !result)
            continue;
        next.state.cursor = run.end;
        next.cost = replay->cost + run.cost + (is_sure || run.family == FAMILY_FFI_CALL ? 0 : COST_UNPROVEN);
        replay_take_results(&next, &(struct operands){1, {result}}, 1);
    }
}

static bool enter_guarded(const struct replay *replay, int slot, uint16_t argument_count)
{
    uint32_t callee = replay_get(replay, slot), subject;
    uint32_t guard = replay->state.cursor + (ir_at(replay->ir, replay->state.cursor)->opcode == IR_FLOAD);
    uint16_t function = guarded_function(replay, guard, &subject);
    if (guard >= replay->limit || function == NO_FUNCTION)
        return false;
    struct replay next = *replay;
    next.state.cursor = guard + 1;
    replay_set(&next, slot, subject);
    pin_closure(&next, slot, guard + 1);
    enter(next, function, slot, argument_count,
          callee == subject || callee == VALUE_UNKNOWN ? COST_NONE : COST_FOREIGN);
    return callee == subject;
}

void step_call(const struct replay *replay, int slot, uint16_t argument_count)
{
    if (enter_guarded(replay, slot, argument_count))
        return;
    struct replay next = *replay;
    uint32_t callee = replay_get(replay, slot);
    uint16_t function = function_of_value(replay, callee, replay->state.cursor);
    if (function != NO_FUNCTION) {
        pin_closure(&next, slot, replay->state.cursor);
        enter(next, function, slot, argument_count, COST_NONE);
        return;
    }
    enum ir_type type = value_type(replay, callee);
    struct operands operands =
        operands_in_slots(replay, slot + frame_overhead(replay->trace) - 1, argument_count + 1U);
    operands.values[0] = callee;
    if (type == IR_TYPE_CDATA || type == IR_TYPE_NONE)
        offer_c_call(replay, &operands, type == IR_TYPE_CDATA);
    if (type != IR_TYPE_FUNCTION)
        offer_metamethod_lookup(replay, "__call", &operands);
    const struct function *functions = replay->trace->functions;
    if (type == IR_TYPE_TABLE || !guess_begin(&next, next.state.cursor))
        return;
    for (uint32_t i = 0; i < replay->trace->function_count; i++) {
        if (!guess_includes(&next, (uint16_t)i, argument_count))
            continue;
        replay_set(&next, slot, functions[i].constant ? functions[i].constant : VALUE_UNKNOWN);
        enter(next, (uint16_t)i, slot, argument_count, type == IR_TYPE_NONE ? COST_UNPROVEN : COST_UNLIKELY);
    }
}
