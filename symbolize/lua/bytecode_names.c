#include "symbolize/lua/bytecode_names.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_NESTING = 6,
    /* Keeps the work on a huge chunk linear. A temporary is rarely set so far from its use. */
    MAX_DISTANCE = 2000,
    MAX_OPERAND_SIZE = 64, /* of the right side of an `and` or an `or` */
    NOWHERE = 0
};

static const struct name no_name;

static struct name slot_name(const struct prototype *prototype, uint32_t slot, uint32_t position,
                             int nesting);
static struct name destination(const struct prototype *prototype, uint32_t position, int nesting);

static bool overwrites(struct instruction instruction, uint32_t slot)
{
    enum opcode opcode = instruction.opcode;
    if (opcode == OP_KNIL)
        return instruction.a <= slot && slot <= instruction.d;
    if ((opcode >= OP_CALLM && opcode <= OP_VARG) || opcode == OP_FORI || opcode == OP_JFORI)
        return instruction.a <= slot;
    return opcode_sets_a(opcode) && instruction.a == slot;
}

/* Whether `position` can be reached without the instruction at `write`, as in `a or b`. */
static bool may_be_skipped(const struct prototype *prototype, uint32_t write, uint32_t position)
{
    for (uint32_t at = write - 1; at && write - at < MAX_OPERAND_SIZE; at--) {
        uint32_t target = jump_target(prototype->code[at], at);
        if (prototype->code[at].opcode == OP_JMP && target > write && target <= position)
            return true;
    }
    return false;
}

/* The instruction that definitely wrote the stack slot's value. */
static uint32_t last_write(const struct prototype *prototype, uint32_t slot, uint32_t position)
{
    for (uint32_t at = position - 1; at && at < position && position - at < MAX_DISTANCE; at--) {
        struct instruction instruction = prototype->code[at];
        /* At a jump, the stack slots from A on are free, so this one is a variable of the loop
         * that starts there. */
        if ((instruction.opcode == OP_JMP || instruction.opcode == OP_ISNEXT) && instruction.a <= slot)
            break;
        if (overwrites(instruction, slot))
            return may_be_skipped(prototype, at, position) ? NOWHERE : at;
    }
    return NOWHERE;
}

static struct name field(const struct name *table, const char *key)
{
    return key ? name_of_field(table, key, strlen(key)) : no_name;
}

static struct name numbered_element(const struct name *table, int index)
{
    char text[16];
    return name_of_element(table, text, (size_t)snprintf(text, sizeof text, "%d", index));
}

/* The field that a TGET or a TSET at `position` refers to. */
static struct name indexed(const struct prototype *prototype, uint32_t position, int nesting)
{
    struct instruction instruction = prototype->code[position];
    struct name table = slot_name(prototype, instruction_b(instruction), position, nesting + 1);
    uint8_t key = instruction_c(instruction);
    if (instruction.opcode == OP_TGETS || instruction.opcode == OP_TSETS)
        return field(&table, prototype_string(prototype, key));
    if (instruction.opcode == OP_TGETB || instruction.opcode == OP_TSETB)
        return numbered_element(&table, key);

    /* Only a function's first 256 constants fit an operand. Later ones are loaded into a stack slot. */
    const char *variable = prototype_local_name(prototype, key, position);
    struct instruction source = prototype->code[last_write(prototype, key, position)];
    if (!variable && source.opcode == OP_KSTR)
        return field(&table, prototype_string(prototype, source.d));
    if (!variable && source.opcode == OP_KSHORT)
        return numbered_element(&table, (int16_t)source.d);
    struct name index = slot_name(prototype, key, position, nesting + 1);
    return *index.text ? name_of_element(&table, index.text, strlen(index.text)) : no_name;
}

static struct name slot_name(const struct prototype *prototype, uint32_t slot, uint32_t position, int nesting)
{
    const char *variable = prototype_local_name(prototype, slot, position);
    if (variable || nesting > MAX_NESTING)
        return name_of(variable);
    uint32_t at = last_write(prototype, slot, position);
    struct instruction source = prototype->code[at];
    switch (source.opcode) {
    case OP_MOV:
        return slot_name(prototype, source.d, at, nesting + 1);
    case OP_GGET:
        return name_of(prototype_string(prototype, source.d));
    case OP_UGET:
        return name_of(prototype_upvalue_name(prototype, source.d));
    case OP_TGETS:
    case OP_TGETB:
    case OP_TGETV:
        return indexed(prototype, at, nesting);
    case OP_TNEW:
    case OP_TDUP:
        return destination(prototype, at, nesting + 1);
    default:
        return no_name;
    }
}

static struct name destination(const struct prototype *prototype, uint32_t position, int nesting)
{
    uint32_t slot = prototype->code[position].a;
    for (uint32_t at = position + 1; at < prototype->shape.bytecode_count && at - position < MAX_DISTANCE;
         at++) {
        struct instruction next = prototype->code[at];
        enum opcode opcode = next.opcode;
        const char *variable = prototype_local_name(prototype, slot, at);
        if (variable || nesting > MAX_NESTING)
            return name_of(variable);
        if (opcode == OP_GSET && next.a == slot)
            return name_of(prototype_string(prototype, next.d));
        /* `Class.__index = Class` gives the table no name. */
        if (opcode >= OP_TSETV && opcode <= OP_TSETB && next.a == slot && instruction_b(next) != slot)
            return indexed(prototype, at, nesting);
        if (opcode == OP_USETV && next.d == slot)
            return name_of(prototype_upvalue_name(prototype, next.a));
        if (opcode == OP_MOV && next.d == slot && next.a < slot)
            return name_of(prototype_local_name(prototype, next.a, at));
        if (overwrites(next, slot) || (opcode >= OP_RETM && opcode <= OP_RET1) || opcode == OP_UCLO)
            break;
    }
    return no_name;
}

struct name name_of_destination(const struct prototype *prototype, uint32_t position)
{
    if (!prototype->code || position >= prototype->shape.bytecode_count)
        return no_name;
    const char *variable = prototype_local_name(prototype, prototype->code[position].a, position);
    return variable ? name_of(variable) : destination(prototype, position, 0);
}

/* A method call first copies its object to the first argument's stack slot, and then looks the method
 * up in it. */
static bool calls_method(const struct prototype *prototype, uint32_t call)
{
    uint32_t base = prototype->code[call].a;
    uint32_t lookup = last_write(prototype, base, call);
    return lookup && prototype->code[lookup].opcode == OP_TGETS &&
           prototype->code[lookup - 1].opcode == OP_MOV && prototype->code[lookup - 1].a > base;
}

struct name name_of_call_taking(const struct prototype *prototype, uint32_t position)
{
    if (!prototype->code || position >= prototype->shape.bytecode_count)
        return no_name;
    uint32_t slot = prototype->code[position].a;
    uint32_t call = position + 1;
    while (call < prototype->shape.bytecode_count && call - position < MAX_OPERAND_SIZE &&
           !overwrites(prototype->code[call], slot))
        call++;
    if (call == prototype->shape.bytecode_count || prototype->code[call].opcode < OP_CALLM ||
        prototype->code[call].opcode > OP_CALLT || prototype->code[call].a >= slot)
        return no_name;
    /* Until the call, an argument's stack slot is left alone. Any other temporary is read, or dropped. */
    for (uint32_t at = position + 1; at < call; at++) {
        if (prototype->code[at].a <= slot)
            return no_name;
    }
    uint32_t base = prototype->code[call].a;
    struct name callee = slot_name(prototype, base, call, 0), labels = {0};
    if (calls_method(prototype, call))
        name_mark_method(&callee);
    for (uint32_t argument = base + 1, count = 0; argument < slot && count < 2; argument++) {
        uint32_t at = last_write(prototype, argument, position);
        const char *text = prototype->code[at].opcode == OP_KSTR && at > last_write(prototype, base, call)
                               ? prototype_string(prototype, prototype->code[at].d)
                               : NULL;
        count += text != NULL;
        if (text)
            name_add_label(&labels, text, strlen(text));
    }
    return name_of_argument(&callee, &labels);
}
