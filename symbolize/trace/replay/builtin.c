/* Replays a builtin, by the families of IR that the trace recorder emits for it. */
#include <string.h>

#include "symbolize/trace/replay/replay.h"

enum result {
    RESULT_UNKNOWN,
    RESULT_LAST, /* the value of its last instruction */
    RESULT_ARGUMENTS,
    RESULT_FIRST_ARGUMENT,
    RESULT_TYPE_NAME,
    RESULT_ITERATOR, /* as from ipairs */
    RESULT_ENTRY,    /* the key and the value that it loads */
    RESULT_OBJECT    /* the C data that it makes */
};

struct recipe {
    const char *prefix;
    uint32_t families;
    uint32_t endings;
    enum result result;
    unsigned silence_cost;
};

enum {
    CHECKS = FAMILY_FIELD | FAMILY_COMPARE | FAMILY_CONVERT,
    INDEXES = FAMILY_ADD | FAMILY_SUBTRACT,
    LOOKUPS = CHECKS | FAMILY_ADDRESS | FAMILY_TABLE_LOAD,
    STORES = FAMILY_TABLE_STORE | FAMILY_BARRIER,
    TEXTS = FAMILY_STRING | FAMILY_HELPER | FAMILY_RAW,
    NUMBERS = FAMILY_MATH | FAMILY_HELPER | FAMILY_POWER,
    SUMS = INDEXES | FAMILY_MULTIPLY | FAMILY_DIVIDE,
    ANYTHING = LOOKUPS | STORES | TEXTS | INDEXES | FAMILY_MULTIPLY | FAMILY_BIT | FAMILY_LENGTH |
               FAMILY_MATH | FAMILY_NEW_TABLE
};

static const struct recipe *recipe_for(const char *name)
{
    static const struct recipe recipes[] = {
        {"assert", 0, 0, RESULT_ARGUMENTS, COST_NONE},
        {"type", 0, 0, RESULT_TYPE_NAME, COST_NONE},
        {"select", CHECKS | TEXTS, FAMILY_COMPARE, RESULT_UNKNOWN, COST_NONE},
        {"rawequal", CHECKS, FAMILY_COMPARE, RESULT_UNKNOWN, COST_NONE},
        {"tonumber", CHECKS | FAMILY_RAW, FAMILY_CONVERT, RESULT_UNKNOWN, COST_NONE},
        {"ipairs_aux", LOOKUPS | INDEXES, FAMILY_TABLE_LOAD | FAMILY_COMPARE, RESULT_ENTRY, COST_UNLIKELY},
        {"ipairs", LOOKUPS, FAMILY_COMPARE, RESULT_ITERATOR, COST_NONE},
        {"pairs", LOOKUPS, FAMILY_COMPARE, RESULT_UNKNOWN, COST_NONE},
        {"getmetatable", LOOKUPS, FAMILY_COMPARE, RESULT_UNKNOWN, COST_NONE},
        {"setmetatable", LOOKUPS | FAMILY_BARRIER, FAMILY_BARRIER, RESULT_FIRST_ARGUMENT, COST_UNLIKELY},
        {"math.random", CHECKS | NUMBERS | SUMS, INDEXES, RESULT_LAST, COST_UNLIKELY},
        {"math.modf", CHECKS | NUMBERS | SUMS, FAMILY_SUBTRACT | FAMILY_MATH, RESULT_UNKNOWN, COST_UNPROVEN},
        {"math.log", CHECKS | NUMBERS | SUMS, NUMBERS, RESULT_LAST, COST_UNLIKELY},
        {"math.pow", CHECKS | NUMBERS | SUMS, NUMBERS | FAMILY_MULTIPLY, RESULT_LAST, COST_UNLIKELY},
        {"math.", FAMILY_FIELD | FAMILY_CONVERT | NUMBERS, NUMBERS, RESULT_LAST, COST_UNLIKELY},
        {"bit.tohex", ANYTHING, FAMILY_STRING, RESULT_LAST, COST_UNLIKELY},
        {"bit.", CHECKS | INDEXES | FAMILY_BIT | FAMILY_RAW, FAMILY_BIT | FAMILY_RAW, RESULT_LAST,
         COST_UNPROVEN},
        {"string.", CHECKS | INDEXES | TEXTS | FAMILY_MATH | FAMILY_BIT, TEXTS, RESULT_UNKNOWN,
         COST_UNPROVEN},
        {"ffi.istype", FAMILY_FIELD | FAMILY_COMPARE, FAMILY_COMPARE, RESULT_UNKNOWN, COST_NONE},
        {"ffi.", CHECKS | SUMS | TEXTS | FAMILY_BIT, TEXTS, RESULT_OBJECT, COST_UNPROVEN},
        {"", ANYTHING, TEXTS | STORES | FAMILY_TABLE_LOAD | FAMILY_LENGTH | FAMILY_NEW_TABLE, RESULT_UNKNOWN,
         COST_UNPROVEN}};
    const struct recipe *recipe = recipes;
    while (strncmp(name, recipe->prefix, strlen(recipe->prefix)) != 0)
        recipe++;
    return recipe;
}

static void step_protected_call(struct replay replay, bool has_handler)
{
    int overhead = frame_overhead(replay.trace), skipped = 1 + has_handler;
    uint16_t count = replay.state.value_count;
    struct operands arguments = operands_in_slots(&replay, skipped, MAX_OPERANDS);
    replay.instruction = (struct instruction){.opcode = OP_CALL, .a = has_handler};
    replay_set(&replay, has_handler, replay_get(&replay, 0));
    for (uint32_t i = 0; i < arguments.count; i++)
        replay_set(&replay, has_handler + overhead + (int)i, arguments.values[i]);
    step_call(&replay, has_handler,
              count == UNKNOWN_COUNT || count < skipped ? UNKNOWN_COUNT : (uint16_t)(count - skipped));
}

static void offer_return(const struct replay *replay, uint32_t cursor, uint32_t value, unsigned cost)
{
    struct replay next = *replay;
    next.state.cursor = cursor;
    next.cost += cost;
    step_return(&next, &(struct operands){1, {value}}, value == VALUE_UNKNOWN ? UNKNOWN_COUNT : 1);
}

static void return_entry(struct replay next, const struct run *run)
{
    uint32_t key = ir_access(next.ir, run->end - 1).key;
    struct operands results = {run->last->type == IR_TYPE_NIL ? 0 : 2,
                               {key ? key : VALUE_UNKNOWN, run->end - 1}};
    next.state.cursor = run->end;
    next.cost += run->cost;
    step_return(&next, &results, (uint16_t)results.count);
}

/* The iterator is a constant with no guard. Without it, each call in the loop would be a guess. */
static void return_iterator(const struct replay *replay)
{
    const struct trace *trace = replay->trace;
    struct operands results = {3, {VALUE_UNKNOWN, replay_get(replay, 0), VALUE_UNKNOWN}};
    for (uint32_t i = 0; i < trace->function_count; i++)
        if (trace->functions[i].builtin_id &&
            !strcmp(trace->vm->builtin_names[trace->functions[i].builtin_id], "ipairs_aux"))
            results.values[0] = trace->functions[i].constant;
    step_return(replay, &results, (uint16_t)results.count);
}

static uint32_t name_of_type(const struct replay *replay, uint32_t value)
{
    static const char *const names[IR_TYPE_NONE + 1] = {
        [IR_TYPE_NIL] = "nil",       [IR_TYPE_FALSE] = "boolean",     [IR_TYPE_TRUE] = "boolean",
        [IR_TYPE_STRING] = "string", [IR_TYPE_FUNCTION] = "function", [IR_TYPE_CDATA] = "cdata",
        [IR_TYPE_TABLE] = "table",   [IR_TYPE_USERDATA] = "userdata", [IR_TYPE_NUMBER] = "number"};
    const char *name = names[value_type(replay, value)];
    uint32_t constant = name ? value_of_text(replay, name) : VALUE_UNSET;
    return constant == VALUE_UNSET ? VALUE_UNKNOWN : constant;
}

static void offer_silence(const struct replay *replay, const struct recipe *recipe,
                          const struct operands *arguments)
{
    bool is_constant = true;
    for (uint32_t i = 0; i < arguments->count; i++)
        is_constant &= value_is_constant(arguments->values[i]);
    uint32_t cursor = replay->state.cursor;
    if (recipe->result == RESULT_ITERATOR) {
        return_iterator(replay);
        return;
    }
    if (recipe->result != RESULT_LAST) {
        bool names_type = recipe->result == RESULT_TYPE_NAME && arguments->count;
        offer_return(replay, cursor, names_type ? name_of_type(replay, arguments->values[0]) : VALUE_UNKNOWN,
                     recipe->silence_cost);
        return;
    }
    bool is_common = arguments->count && find_common(replay, recipe->endings, arguments);
    unsigned cost = silence_cost(replay, arguments);
    if (is_constant && arguments->count)
        offer_return(replay, cursor, VALUE_SOME_NUMBER, COST_NONE);
    else
        offer_return(replay, cursor, VALUE_UNKNOWN,
                     is_common || cost > recipe->silence_cost ? COST_UNPROVEN : cost);
}

void step_builtin(const struct replay *replay)
{
    const struct trace *trace = replay->trace;
    const char *name = trace->vm->builtin_names[trace->functions[replay->invocation.function].builtin_id];
    if (strcmp(name, "pcall") == 0 || strcmp(name, "xpcall") == 0) {
        step_protected_call(*replay, name[0] == 'x');
        return;
    }
    const struct recipe *recipe = recipe_for(name);
    struct operands arguments = operands_in_slots(replay, 0, replay->state.value_count);
    if (recipe->result == RESULT_ARGUMENTS) {
        step_return(replay, &arguments, replay->state.value_count);
        return;
    }
    offer_silence(replay, recipe, &arguments);
    uint32_t result = recipe->result == RESULT_FIRST_ARGUMENT ? replay_get(replay, 0) : VALUE_UNKNOWN;
    for (struct run run = run_begin(replay); run_extend(replay, &run, recipe->families, &arguments);) {
        if (run.family & SUMS && run.last->type == IR_TYPE_NUMBER && strncmp(name, "math.", 5) != 0)
            break;
        if (recipe->result == RESULT_ENTRY && run.family == FAMILY_TABLE_LOAD) {
            return_entry(*replay, &run);
            break;
        }
        if (recipe->result == RESULT_LAST ||
            (recipe->result == RESULT_OBJECT && run.last->type == IR_TYPE_CDATA))
            result = run.end - 1;
        bool is_ending = run.family & recipe->endings && run.last->opcode != IR_CARG;
        offer_return(replay, run.end, result, run.cost + (is_ending ? COST_NONE : COST_UNPROVEN));
    }
}
