/* Replays the bytecodes that compute a value from their operands. */
#include "symbolize/trace/replay/replay.h"

struct operation {
    const char *metamethod;
    uint32_t usual;  /* the family of its last instruction */
    uint32_t folded; /* what the optimizer may turn that into */
    uint32_t before; /* what may come first, beside conversions */
};

static const struct operation *operation_of(enum opcode opcode)
{
    static const struct operation binary[] = {
        {"__add", FAMILY_ADD, FAMILY_SUBTRACT, 0},
        {"__sub", FAMILY_SUBTRACT, FAMILY_ADD | FAMILY_NEGATE, 0},
        {"__mul", FAMILY_MULTIPLY, FAMILY_ADD | FAMILY_NEGATE | FAMILY_BIT, FAMILY_FIELD},
        {"__div", FAMILY_DIVIDE, FAMILY_MULTIPLY | FAMILY_NEGATE, FAMILY_FIELD},
        {"__mod", FAMILY_MODULO | FAMILY_SUBTRACT, FAMILY_BIT,
         FAMILY_COMPARE | FAMILY_DIVIDE | FAMILY_MULTIPLY | FAMILY_MATH | FAMILY_ADD}};
    static const struct operation power = {"__pow", FAMILY_POWER,
                                           FAMILY_MULTIPLY | FAMILY_DIVIDE | FAMILY_MATH,
                                           FAMILY_COMPARE | FAMILY_MULTIPLY | FAMILY_MATH};
    static const struct operation negation = {"__unm", FAMILY_NEGATE, FAMILY_SUBTRACT,
                                              FAMILY_FIELD | FAMILY_COMPARE};
    static const struct operation bits = {"", FAMILY_BIT, FAMILY_CONVERT,
                                          FAMILY_ADD | FAMILY_SUBTRACT | FAMILY_BIT};
    if (opcode == OP_UNM)
        return &negation;
    if (opcode >= OP_POW)
        return opcode == OP_POW ? &power : &bits;
    return &binary[(opcode - OP_ADDVN) % COUNT_OF(binary)];
}

static struct operands arithmetic_operands(const struct replay *replay)
{
    struct instruction instruction = replay->instruction;
    if (instruction.opcode == OP_UNM || instruction.opcode == OP_BNOT)
        return operands_in_slots(replay, instruction.d, 1);
    uint8_t c = instruction_c(instruction);
    return (struct operands){
        2,
        {replay_get(replay, instruction_b(instruction)),
         instruction.opcode < OP_ADDVV ? value_of_number_operand(replay, c) : replay_get(replay, c)}};
}

static bool may_be(const struct replay *replay, uint32_t value, uint32_t ref)
{
    return value == VALUE_UNKNOWN || values_equal(replay, value, ref);
}

/* Integers are reassociated and narrowed, but other numbers come through as they were written. */
static unsigned misfit(const struct replay *replay, const struct run *run, const struct operation *operation,
                       const struct operands *operands)
{
    uint32_t left = run->last->left, right = run->last->right, a = operands->values[0],
             b = operands->values[1];
    if (operation->before & FAMILY_COMPARE || operands->count == 1)
        return run->cost;
    if (!(run->family & operation->usual))
        return run->cost + (value_is_constant(a) || value_is_constant(b) ? COST_UNPROVEN : COST_UNLIKELY);
    if ((may_be(replay, a, left) && may_be(replay, b, right)) ||
        (may_be(replay, a, right) && may_be(replay, b, left)))
        return COST_NONE;
    return run->last->type == IR_TYPE_NUMBER ? COST_FOREIGN : run->cost + COST_UNPROVEN;
}

/* A remainder may have become a mask, or x - floor(x / y) * y. */
static uint32_t find_common_remainder(const struct replay *replay, const struct operands *operands)
{
    for (uint32_t ref = replay->state.cursor - 1; ref > IR_BASE_REF; ref--) {
        const struct ir_entry *entry = ir_at(replay->ir, ref);
        bool is_mask = entry->opcode == IR_BAND && ir_is_constant(entry->right) &&
                       value_is_constant(operands->values[1]);
        bool is_rest = entry->opcode == IR_SUB &&
                       ir_at(replay->ir, ir_at(replay->ir, entry->right)->left)->opcode == IR_FPMATH;
        if ((is_mask || is_rest) && values_equal(replay, entry->left, operands->values[0]))
            return ref;
    }
    return 0;
}

static void offer_silence(const struct replay *replay, const struct operation *operation,
                          const struct operands *operands)
{
    uint32_t cursor = replay->state.cursor, common = find_common(replay, operation->usual, operands);
    if (!common && operation->usual & FAMILY_MODULO)
        common = find_common_remainder(replay, operands);
    if (value_is_constant(operands->values[0]) &&
        (operands->count == 1 || value_is_constant(operands->values[1])))
        replay_finish(replay, cursor, VALUE_SOME_NUMBER, COST_NONE);
    else if (common)
        replay_finish(replay, cursor, common, COST_NONE);
    else
        replay_finish(replay, cursor, VALUE_UNKNOWN, silence_cost(replay, operands));
}

static bool any_has_type(const struct replay *replay, const struct operands *operands, enum ir_type type)
{
    for (uint32_t i = 0; i < operands->count; i++)
        if (value_type(replay, operands->values[i]) == type)
            return true;
    return false;
}

/* Returns whether the operands are sure to need more than plain numbers and strings do. */
static bool offer_overloads(const struct replay *replay, const char *metamethod,
                            const struct operands *operands)
{
    bool has_object =
        any_has_type(replay, operands, IR_TYPE_TABLE) || any_has_type(replay, operands, IR_TYPE_USERDATA);
    bool has_c_data = any_has_type(replay, operands, IR_TYPE_CDATA), is_known = operands_are_known(operands);
    if (has_object || !is_known)
        offer_metamethod_lookup(replay, metamethod, operands);
    if (has_c_data || (!is_known && replay->ir->has_c_data))
        offer_raw(replay, operands);
    return has_object || has_c_data;
}

void step_arithmetic(const struct replay *replay)
{
    const struct operation *operation = operation_of(replay->instruction.opcode);
    struct operands operands = arithmetic_operands(replay);
    if (offer_overloads(replay, operation->metamethod, &operands))
        return;
    offer_silence(replay, operation, &operands);
    uint32_t endings = operation->usual | operation->folded, beginnings = FAMILY_CONVERT | operation->before;
    struct run run = run_begin(replay);
    while (run_extend(replay, &run, endings | beginnings, &operands)) {
        if (run.family & endings)
            replay_finish(replay, run.end, run.end - 1, misfit(replay, &run, operation, &operands));
        if (!(run.family & beginnings))
            break;
    }
}

void step_length(const struct replay *replay)
{
    struct operands operands = operands_in_slots(replay, replay->instruction.d, 1);
    uint32_t families = FAMILY_LENGTH | FAMILY_FIELD | FAMILY_HELPER;
    offer_overloads(replay, "__len", &operands);
    uint32_t common = find_common(replay, FAMILY_LENGTH | FAMILY_HELPER, &operands);
    replay_finish(replay, replay->state.cursor, common ? common : VALUE_UNKNOWN,
                  common ? COST_NONE : COST_UNPROVEN);
    /* With Lua 5.2 compatibility, the metatable is checked first. */
    for (struct run run = run_begin(replay);
         run_extend(replay, &run, families | FAMILY_COMPARE, &operands);) {
        if (run.last->type == IR_TYPE_INTEGER && run.family & families) {
            replay_finish(replay, run.end, run.end - 1, run.cost);
            break;
        }
    }
}

void step_concatenate(const struct replay *replay)
{
    int first = instruction_b(replay->instruction), last = instruction_c(replay->instruction);
    struct operands operands =
        operands_in_slots(replay, first, last > first ? (uint32_t)(last - first + 1) : 1);
    offer_overloads(replay, "__concat", &operands);
    replay_finish(replay, replay->state.cursor, VALUE_UNKNOWN, COST_UNPROVEN);
    for (struct run run = run_begin(replay);
         run_extend(replay, &run, FAMILY_STRING | FAMILY_HELPER, &operands);) {
        if (run.last->opcode == IR_BUFSTR) {
            replay_finish(replay, run.end, run.end - 1, run.cost);
            break;
        }
        /* The string is dead when the next concatenation goes on in the same buffer. */
        replay_finish(replay, run.end, VALUE_UNKNOWN, run.cost + COST_UNPROVEN);
    }
}

void offer_raw(const struct replay *replay, const struct operands *operands)
{
    const uint32_t families = FAMILY_FIELD | FAMILY_COMPARE | FAMILY_CONVERT | FAMILY_ADD | FAMILY_SUBTRACT |
                              FAMILY_MULTIPLY | FAMILY_DIVIDE | FAMILY_MODULO | FAMILY_POWER | FAMILY_NEGATE |
                              FAMILY_BIT | FAMILY_RAW | FAMILY_HELPER;
    bool is_c_data = any_has_type(replay, operands, IR_TYPE_CDATA);
    bool is_store = !opcode_sets_a(replay->instruction.opcode);
    uint32_t result = 0;
    struct run run = run_begin(replay);
    if (is_c_data) {
        replay_finish(replay, run.end, VALUE_UNKNOWN, COST_UNPROVEN);
        offer_any_metamethod(replay, run.end, operands);
    }
    while (run_extend(replay, &run, families, operands)) {
        if (run.last->type == IR_TYPE_NUMBER && !(run.family & (FAMILY_RAW | FAMILY_CONVERT)))
            break;
        bool finishes_result = run.family == FAMILY_CONVERT && result && run.last->left == result;
        if (finishes_result || (run.family == FAMILY_RAW && (run.last->opcode == IR_XSTORE) == is_store)) {
            result = run.end - 1;
            replay_finish(replay, run.end, result, run.cost);
        } else if (is_c_data && !result) {
            replay_finish(replay, run.end, VALUE_UNKNOWN, run.cost + COST_UNPROVEN);
            if (run.family == FAMILY_COMPARE)
                offer_any_metamethod(replay, run.end, operands);
        }
    }
}
