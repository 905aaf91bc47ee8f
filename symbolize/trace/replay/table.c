/* Replays the bytecodes that make, read and write tables. */
#include "symbolize/trace/replay/replay.h"

enum {
    /* An index is narrowed to an integer where it is used, so its arithmetic is done again here. */
    LOOKUP_FAMILIES = FAMILY_FIELD | FAMILY_COMPARE | FAMILY_ADDRESS | FAMILY_TABLE_LOAD | FAMILY_CONVERT |
                      FAMILY_ADD | FAMILY_SUBTRACT
};

void step_new_table(const struct replay *replay)
{
    enum ir_opcode opcode = replay->instruction.opcode == OP_TNEW ? IR_TNEW : IR_TDUP;
    uint32_t cursor = replay->state.cursor;
    if (cursor < replay->limit && ir_at(replay->ir, cursor)->opcode == opcode)
        replay_finish(replay, cursor + 1, cursor, COST_NONE);
    replay_finish(replay, cursor, VALUE_UNKNOWN, silence_cost(replay, &(struct operands){0}));
}

/* The value that an earlier load or store shows for the entry, or 0. */
static uint32_t forwarded(const struct replay *replay, uint32_t end, uint32_t table, uint32_t key)
{
    bool is_string = ir_is_constant(key) && value_type(replay, key) == IR_TYPE_STRING;
    for (uint32_t ref = end; (ref = ir_at(replay->ir, ref)->last_table_access);) {
        const struct ir_entry *entry = ir_at(replay->ir, ref);
        struct ir_access access = ir_access(replay->ir, ref);
        if (is_string ? access.key != key : !values_equal(replay, access.key, key))
            continue;
        /* A method is found in another table than the object. */
        bool is_method = entry->type == IR_TYPE_FUNCTION && value_is_constant(key) &&
                         ir_family(ir_at(replay->ir, access.table)) == FAMILY_TABLE_LOAD &&
                         value_is_metamethod_name(replay, ir_access(replay->ir, access.table).key);
        if (access.table == table || table == VALUE_UNKNOWN || is_method)
            return ir_family(entry) == FAMILY_TABLE_LOAD ? ref : entry->right;
    }
    return 0;
}

/* Whether guards before `end` have shown that the table has neither that key nor a metatable. A second lookup
 * then leaves nothing, and loads nothing that `forwarded` could find. */
static bool is_known_absent(const struct replay *replay, uint32_t end, uint32_t table, uint32_t key)
{
    const struct ir *ir = replay->ir;
    uint32_t plain = ir_at(ir, table)->first_equality;
    while (plain && plain < end && ir_at(ir, ir_at(ir, plain)->right)->opcode != IR_KNULL)
        plain = ir_at(ir, plain)->next_equality;
    for (uint32_t ref = table; plain && plain < end && ref + 1 < end; ref++) {
        const struct ir_entry *lookup = ir_at(ir, ref), *guard = ir_at(ir, ref + 1);
        if (lookup->opcode == IR_HREF && lookup->left == table && lookup->right == key &&
            guard->opcode == IR_EQ && guard->left == ref)
            return true;
    }
    return false;
}

/* Whether the run's last instruction can be part of a lookup of `key`. */
static bool fits_lookup(const struct replay *replay, const struct run *run, uint32_t key)
{
    if (run->family & (FAMILY_ADD | FAMILY_SUBTRACT))
        return run->last->type == IR_TYPE_INTEGER && !value_is_constant(key);
    uint32_t found = ir_access(replay->ir, run->end - 1).key;
    if (!found || key == VALUE_UNKNOWN || value_is_metamethod_name(replay, found))
        return true;
    return value_is_constant(key) ? values_equal(replay, key, found)
                                  : !value_is_constant(found) || found == key;
}

static bool is_lookup_of_metamethod(const struct replay *replay, const struct run *run, uint32_t key)
{
    uint32_t found = ir_access(replay->ir, run->end - 1).key;
    return found != key && value_is_metamethod_name(replay, found);
}

static void offer_without_load(const struct replay *replay, const struct run *run,
                               const struct operands *operands)
{
    uint32_t table = operands->values[0], value = forwarded(replay, run->end, table, operands->values[1]);
    if (!value && run->end == run->start && is_known_absent(replay, run->end, table, operands->values[1]))
        value = VALUE_NIL;
    enum ir_opcode compared =
        run->family == FAMILY_COMPARE ? ir_at(replay->ir, run->last->right)->opcode : IR_OTHER;
    if (run->last->opcode == IR_EQ && compared == IR_KNULL)
        replay_finish(replay, run->end, VALUE_NIL, run->cost);
    else if (value)
        replay_finish(replay, run->end, value,
                      run->cost + (run->end == run->start || compared == IR_KKPTR ? 0 : 1));
    else if (compared == IR_KKPTR || compared == IR_KPTR || run->last->type == IR_TYPE_NIL)
        replay_finish(replay, run->end, VALUE_UNKNOWN, run->cost);
    else if (value_type(replay, table) != IR_TYPE_TABLE ||
             ir_family(ir_at(replay->ir, table)) == FAMILY_NEW_TABLE)
        replay_finish(replay, run->end, VALUE_UNKNOWN, run->cost + COST_UNPROVEN);
    else
        replay_finish(replay, run->end, VALUE_UNKNOWN, run->cost + silence_cost(replay, operands));
    offer_metamethod(replay, run->end, "__index", operands, run->cost + (run->end == run->start));
}

/* Returns whether it is sure to be C data. */
static bool offer_c_data(const struct replay *replay, const struct operands *operands)
{
    enum ir_type type = value_type(replay, operands->values[0]);
    enum opcode opcode = replay->instruction.opcode;
    if (type == IR_TYPE_CDATA ||
        (type == IR_TYPE_NONE && replay->ir->has_c_data && opcode != OP_GGET && opcode != OP_GSET))
        offer_raw(replay, operands);
    return type == IR_TYPE_CDATA;
}

void step_table_get(const struct replay *replay, uint32_t table, uint32_t key)
{
    struct operands operands = {2, {table, key}};
    if (offer_c_data(replay, &operands))
        return;
    struct run run = run_begin(replay);
    offer_without_load(replay, &run, &operands);
    while (run_extend(replay, &run, LOOKUP_FAMILIES, &operands) && fits_lookup(replay, &run, key)) {
        if (run.family == FAMILY_TABLE_LOAD && run.last->type != IR_TYPE_NIL &&
            !is_lookup_of_metamethod(replay, &run, key)) {
            replay_finish(replay, run.end, run.end - 1, run.cost);
            return;
        }
        if (run.last->is_guard || run.family == FAMILY_ADDRESS)
            offer_without_load(replay, &run, &operands);
    }
}

void step_table_set(const struct replay *replay, uint32_t table, uint32_t key)
{
    struct operands operands = {3, {table, key, replay_get(replay, replay->instruction.a)}};
    if (offer_c_data(replay, &operands))
        return;
    struct run run = run_begin(replay);
    do {
        if (run.family == FAMILY_TABLE_STORE) {
            unsigned cost = run.cost;
            while (run_extend(replay, &run, FAMILY_BARRIER, &operands))
                continue;
            replay_finish(replay, run.end, VALUE_UNSET, cost);
            return;
        }
        /* A store that a later one makes needless is taken out. */
        if (run.end == run.start || run.last->is_guard || run.family == FAMILY_ADDRESS) {
            bool is_dead = ir_at(replay->ir, run.end)->opcode == IR_NOP ||
                           ir_at(replay->ir, run.end - 1)->opcode == IR_NOP;
            replay_finish(replay, run.end, VALUE_UNSET, run.cost + (is_dead ? COST_UNPROVEN : COST_UNLIKELY));
            offer_metamethod(replay, run.end, "__newindex", &operands, run.cost + (run.end == run.start));
        }
    } while (run_extend(replay, &run, LOOKUP_FAMILIES | FAMILY_TABLE_STORE, &operands) &&
             fits_lookup(replay, &run, key));
}
