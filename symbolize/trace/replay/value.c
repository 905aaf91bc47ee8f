/* The values of the replay, and the runs of IR that work on them. */
#include <string.h>

#include "symbolize/trace/replay/replay.h"

enum {
    MAX_DERIVATION = 4,
    MAX_NARROWING = 3,
    DERIVING_FAMILIES = FAMILY_CONVERT | FAMILY_FIELD | FAMILY_ADDRESS | FAMILY_STRING | FAMILY_LENGTH
};

static uint32_t slot_index(const struct replay *replay, int slot)
{
    return (uint32_t)(replay->invocation.base + slot);
}

uint32_t replay_get(const struct replay *replay, int slot)
{
    uint32_t index = slot_index(replay, slot);
    if (index >= REPLAY_SLOTS)
        return VALUE_UNKNOWN;
    if (replay->state.slots[index] != VALUE_UNSET)
        return replay->state.slots[index];
    for (uint32_t ref = replay->state.cursor; (ref = ir_at(replay->ir, ref)->last_slot_load);) {
        const struct ir_entry *entry = ir_at(replay->ir, ref);
        if (entry->opcode == IR_RETF)
            break;
        if (entry->left == index)
            return ref;
    }
    return VALUE_UNKNOWN;
}

void replay_set(struct replay *replay, int slot, uint32_t value)
{
    if (slot_index(replay, slot) < REPLAY_SLOTS)
        replay->state.slots[slot_index(replay, slot)] = (uint16_t)value;
}

struct operands operands_in_slots(const struct replay *replay, int first, uint32_t count)
{
    struct operands operands = {.count = count < MAX_OPERANDS ? count : MAX_OPERANDS};
    for (uint32_t i = 0; i < operands.count; i++)
        operands.values[i] = replay_get(replay, first + (int)i);
    if (count > MAX_OPERANDS)
        operands.values[MAX_OPERANDS - 1] = VALUE_UNKNOWN;
    return operands;
}

bool operands_are_known(const struct operands *operands)
{
    for (uint32_t i = 0; i < operands->count; i++)
        if (operands->values[i] == VALUE_UNKNOWN)
            return false;
    return true;
}

enum ir_type value_type(const struct replay *replay, uint32_t value)
{
    enum ir_type type = ir_at(replay->ir, value)->type;
    return value == VALUE_SOME_NUMBER || (type >= IR_TYPE_FLOAT && type != IR_TYPE_NONE) ? IR_TYPE_NUMBER
                                                                                         : type;
}

bool value_is_constant(uint32_t value)
{
    return value >= VALUE_SOME_NUMBER && ir_is_constant(value);
}

bool values_equal(const struct replay *replay, uint32_t a, uint32_t b)
{
    if (!ir_is_constant(a) && !ir_is_constant(b))
        return ir_unconverted(replay->ir, a) == ir_unconverted(replay->ir, b);
    double left, right;
    bool is_left_number = ir_number(replay->ir, a, &left), is_right_number = ir_number(replay->ir, b, &right);
    if (is_left_number || is_right_number)
        return is_left_number && is_right_number ? left == right
                                                 : a == VALUE_SOME_NUMBER || b == VALUE_SOME_NUMBER;
    return a != VALUE_UNKNOWN && ir_unconverted(replay->ir, a) == ir_unconverted(replay->ir, b);
}

uint32_t value_of_number(const struct replay *replay, double number)
{
    double constant;
    for (uint32_t ref = replay->ir->first; ref < VALUE_TRUE; ref++)
        if (ir_number(replay->ir, ref, &constant) && constant == number)
            return ref;
    return VALUE_SOME_NUMBER;
}

uint32_t value_of_number_operand(const struct replay *replay, uint32_t operand)
{
    const struct prototype *prototype = replay->prototype;
    return operand < prototype->number_count ? value_of_number(replay, prototype->numbers[operand])
                                             : VALUE_SOME_NUMBER;
}

uint32_t value_of_text(const struct replay *replay, const char *text)
{
    const struct trace_string *strings = replay->trace->strings;
    for (uint32_t i = 0; i < replay->trace->record->string_count; i++)
        if (*strings[i].text == *text && strncmp(strings[i].text, text, sizeof strings[i].text) == 0)
            return strings[i].constant;
    return VALUE_UNSET;
}

uint32_t value_of_string_operand(const struct replay *replay, uint32_t operand)
{
    const char *text = prototype_string(replay->prototype, operand);
    return text ? value_of_text(replay, text) : VALUE_UNKNOWN;
}

bool value_is_whole_text(const struct replay *replay, uint32_t value)
{
    const struct trace_string *strings = replay->trace->strings;
    for (uint32_t i = 0; ir_is_constant(value) && i < replay->trace->record->string_count; i++)
        if (strings[i].constant == value)
            return strings[i].size < sizeof strings[i].text &&
                   strnlen(strings[i].text, sizeof strings[i].text) == strings[i].size;
    return false;
}

bool value_is_metamethod_name(const struct replay *replay, uint32_t value)
{
    const struct trace_string *strings = replay->trace->strings;
    for (uint32_t i = 0; i < replay->trace->record->string_count; i++)
        if (strings[i].constant == value)
            return strncmp(strings[i].text, "__", 2) == 0;
    return false;
}

/* Whether `ref` is the value, a part of it such as a table's array, or something in its metatable. */
static bool derives_from(const struct replay *replay, uint32_t ref, uint32_t value, unsigned depth)
{
    if (ir_is_constant(ref))
        return false;
    if (ir_unconverted(replay->ir, ref) == ir_unconverted(replay->ir, value))
        return true;
    const struct ir_entry *entry = ir_at(replay->ir, ref);
    if (ir_family(entry) == FAMILY_TABLE_LOAD)
        return value_is_metamethod_name(replay, ir_access(replay->ir, ref).key);
    bool is_offset =
        ir_family(entry) & (FAMILY_ADD | FAMILY_BIT | FAMILY_MULTIPLY) && entry->type != IR_TYPE_NUMBER;
    if (!depth || !(ir_family(entry) & DERIVING_FAMILIES || is_offset))
        return false;
    return entry->left == IR_NIL_REF || derives_from(replay, entry->left, value, depth - 1) ||
           derives_from(replay, entry->right, value, depth - 1);
}

/* Narrowing to integers and reassociation reach back to what a value was made from. */
static bool is_ingredient(const struct replay *replay, uint32_t ref, uint32_t value, unsigned depth)
{
    const struct ir_entry *entry = ir_at(replay->ir, value);
    uint32_t families = FAMILY_ADD | FAMILY_SUBTRACT | FAMILY_NEGATE | FAMILY_BIT | FAMILY_CONVERT |
                        FAMILY_STRING | FAMILY_RAW;
    if (!depth || !(ir_family(entry) & families))
        return false;
    return derives_from(replay, ref, entry->left, 1) || derives_from(replay, ref, entry->right, 1) ||
           is_ingredient(replay, ref, entry->left, depth - 1) ||
           is_ingredient(replay, ref, entry->right, depth - 1);
}

static bool is_related(const struct replay *replay, uint32_t ref, const struct operands *operands)
{
    for (uint32_t i = 0; i < operands->count; i++)
        if (operands->values[i] == VALUE_UNKNOWN ||
            derives_from(replay, ref, operands->values[i], MAX_DERIVATION) ||
            is_ingredient(replay, ref, operands->values[i], MAX_NARROWING))
            return true;
    return false;
}

struct run run_begin(const struct replay *replay)
{
    return (struct run){replay->state.cursor, replay->state.cursor, ir_at(replay->ir, 0), 0, 0};
}

bool run_extend(const struct replay *replay, struct run *run, uint32_t families,
                const struct operands *operands)
{
    uint32_t ref = run->end;
    while (ref < replay->limit && ir_is_filler(ir_at(replay->ir, ref)))
        ref++;
    const struct ir_entry *entry = ir_at(replay->ir, ref);
    if (ref >= replay->limit || !(ir_family(entry) & families))
        return false;
    /* A bounds check may test the loop's end in the place of its index. */
    uint32_t inputs[] = {entry->left, entry->opcode == IR_ABC ? 0 : entry->right};
    bool is_foreign = false;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        is_foreign |=
            inputs[i] > IR_BASE_REF && inputs[i] < run->start && !is_related(replay, inputs[i], operands);
    *run = (struct run){run->start, ref + 1, entry, ir_family(entry),
                        run->cost + (is_foreign ? COST_UNLIKELY : 0)};
    return run->cost <= COST_UNEXPLAINED;
}

uint32_t find_common(const struct replay *replay, uint32_t families, const struct operands *operands)
{
    uint32_t first = operands->values[0], second = operands->values[1];
    for (uint32_t ref = replay->state.cursor - 1; ref > IR_BASE_REF; ref--) {
        const struct ir_entry *entry = ir_at(replay->ir, ref);
        if (!(ir_family(entry) & families))
            continue;
        if (values_equal(replay, entry->left, first) &&
            (operands->count == 1 || values_equal(replay, entry->right, second)))
            return ref;
        if (operands->count > 1 && values_equal(replay, entry->left, second) &&
            values_equal(replay, entry->right, first))
            return ref;
    }
    return 0;
}

unsigned silence_cost(const struct replay *replay, const struct operands *operands)
{
    bool follows_dead_code = ir_at(replay->ir, replay->state.cursor - 1)->opcode == IR_NOP;
    return follows_dead_code || !operands_are_known(operands) ? COST_UNPROVEN : COST_UNLIKELY;
}
