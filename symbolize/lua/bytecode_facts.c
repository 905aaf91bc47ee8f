/* The facts of source_facts.h, from bytecode.
 * It uses no instruction that the JIT replaces with another kind. */
#include "symbolize/lua/source_facts.h"

struct collector {
    const struct prototype *prototype;
    uint32_t position;
    bool has_moved_returns;
    fact_list facts;
};

static void add(struct collector *collector, uint32_t hash)
{
    *ARRAY_PUSH(collector->facts) =
        (struct source_fact){prototype_line(collector->prototype, collector->position), hash};
}

static void add_text(struct collector *collector, enum fact_kind kind, const char *text)
{
    if (text)
        add(collector, fact_of_text(kind, text, strlen(text)));
}

static void add_operation(struct collector *collector, enum operation operation)
{
    add(collector, fact_of_number(FACT_OPERATION, operation));
}

static void add_local(struct collector *collector, enum fact_kind kind, uint32_t slot)
{
    add_text(collector, kind, prototype_local_name(collector->prototype, slot, collector->position));
}

static void add_string(struct collector *collector, uint32_t operand)
{
    add_text(collector, FACT_TEXT, prototype_string(collector->prototype, operand));
}

static void add_number(struct collector *collector, uint32_t operand)
{
    if (operand < collector->prototype->number_count)
        add(collector, fact_of_number(FACT_NUMBER, collector->prototype->numbers[operand]));
}

/* The operand is 0 for nil, which also fills in for missing values. */
static void add_primitive(struct collector *collector, uint32_t operand)
{
    if (operand)
        add(collector, fact_of_number(FACT_BOOLEAN, operand - 1));
}

static void add_comparison(struct collector *collector, struct instruction instruction)
{
    enum opcode opcode = instruction.opcode;
    add_operation(collector, opcode <= OP_ISGE   ? OPERATION_LESS
                             : opcode <= OP_ISGT ? OPERATION_LESS_EQUAL
                                                 : OPERATION_EQUAL);
    add_local(collector, opcode <= OP_ISGT ? FACT_LEFT_OPERAND : FACT_READ, instruction.a);
    if (opcode <= OP_ISNEV)
        add_local(collector, FACT_READ, instruction.d);
    else if (opcode <= OP_ISNES)
        add_string(collector, instruction.d);
    else if (opcode <= OP_ISNEN)
        add_number(collector, instruction.d);
    else
        add_primitive(collector, instruction.d);
}

/* The five operators come three times: with a number on the right, on the left, and with none. */
static void add_arithmetic(struct collector *collector, struct instruction instruction)
{
    enum opcode opcode = instruction.opcode;
    enum operation operation = opcode == OP_POW ? OPERATION_POWER : (enum operation)((opcode - OP_ADDVN) % 5);
    bool is_ordered = operation != OPERATION_ADD && operation != OPERATION_MULTIPLY;
    bool has_number_first = opcode >= OP_ADDNV && opcode <= OP_MODNV;
    add_operation(collector, operation);
    add_local(collector, is_ordered && !has_number_first ? FACT_LEFT_OPERAND : FACT_READ,
              instruction_b(instruction));
    if (opcode < OP_ADDVV)
        add_number(collector, instruction_c(instruction));
    else
        add_local(collector, FACT_READ, instruction_c(instruction));
}

static void add_table_access(struct collector *collector, struct instruction instruction)
{
    enum opcode opcode = instruction.opcode;
    uint8_t key = instruction_c(instruction);
    add_local(collector, FACT_READ, instruction_b(instruction));
    if (opcode >= OP_TSETV)
        add_local(collector, FACT_READ, instruction.a);
    if (opcode == OP_TGETS || opcode == OP_TSETS)
        add_string(collector, key);
    else if (opcode == OP_TGETB || opcode == OP_TSETB)
        add(collector, fact_of_number(FACT_NUMBER, key));
    else
        add_local(collector, FACT_READ, key);
}

static void add_upvalue_access(struct collector *collector, struct instruction instruction)
{
    enum opcode opcode = instruction.opcode;
    add_text(collector, FACT_TEXT,
             prototype_upvalue_name(collector->prototype, opcode == OP_UGET ? instruction.d : instruction.a));
    if (opcode == OP_USETV)
        add_local(collector, FACT_READ, instruction.d);
    else if (opcode == OP_USETS)
        add_string(collector, instruction.d);
    else if (opcode == OP_USETN)
        add_number(collector, instruction.d);
    else if (opcode == OP_USETP)
        add_primitive(collector, instruction.d);
}

static void add_other(struct collector *collector, struct instruction instruction)
{
    switch (instruction.opcode) {
    case OP_UNM:
    case OP_LEN:
        add_operation(collector, instruction.opcode == OP_UNM ? OPERATION_NEGATE : OPERATION_LENGTH);
        /* fall through */
    case OP_ISTC:
    case OP_ISFC:
    case OP_IST:
    case OP_ISF:
    case OP_MOV:
    case OP_NOT:
        add_local(collector, FACT_READ, instruction.d);
        break;
    case OP_GSET:
        add_local(collector, FACT_READ, instruction.a);
        /* fall through */
    case OP_GGET:
    case OP_KSTR:
        add_string(collector, instruction.d);
        break;
    case OP_KSHORT:
        add(collector, fact_of_number(FACT_NUMBER, (int16_t)instruction.d));
        break;
    case OP_KNUM:
        add_number(collector, instruction.d);
        break;
    case OP_KPRI:
        add_primitive(collector, instruction.d);
        break;
    case OP_CAT:
        add_operation(collector, OPERATION_CONCAT);
        break;
    case OP_TNEW:
    case OP_TDUP:
        add_operation(collector, OPERATION_TABLE);
        break;
    case OP_FORI:
    case OP_JFORI:
        add_operation(collector, OPERATION_NUMERIC_FOR);
        break;
    case OP_RET1:
        if (!collector->has_moved_returns)
            add_local(collector, FACT_READ, instruction.a);
        break;
    default:
        break;
    }
}

static bool is_between(enum opcode opcode, enum opcode first, enum opcode last)
{
    return opcode >= first && opcode <= last;
}

static void add_instruction(struct collector *collector, struct instruction instruction)
{
    enum opcode opcode = instruction.opcode;
    if (opcode_sets_a(opcode))
        add_local(collector, FACT_WRITTEN, instruction.a);
    if (opcode <= OP_ISNEP)
        add_comparison(collector, instruction);
    else if (is_between(opcode, OP_ADDVN, OP_POW))
        add_arithmetic(collector, instruction);
    else if (is_between(opcode, OP_UGET, OP_USETP))
        add_upvalue_access(collector, instruction);
    else if (is_between(opcode, OP_TGETV, OP_TSETB))
        add_table_access(collector, instruction);
    else if (is_between(opcode, OP_CALLM, OP_CALLT))
        add_operation(collector, OPERATION_CALL);
    else if (is_between(opcode, OP_ITERL, OP_JITERL))
        add_operation(collector, OPERATION_GENERIC_FOR);
    else if (is_between(opcode, OP_BNOT, OP_BSAR))
        add_operation(collector, OPERATION_BITS);
    else
        add_other(collector, instruction);
}

fact_list facts_of_prototype(const struct prototype *prototype)
{
    struct collector collector = {.prototype = prototype};
    uint32_t count = prototype->code ? prototype->shape.bytecode_count : 0;
    /* A return that has to close upvalues may have been moved to the end, out of its variables' scope. */
    for (uint32_t i = 0; i < count; i++)
        collector.has_moved_returns |= prototype->code[i].opcode == OP_UCLO;
    for (size_t i = 0; i < prototype->variable_count; i++)
        add_text(&collector, FACT_DECLARED,
                 *prototype->variables[i].name ? prototype->variables[i].name : NULL);
    for (collector.position = 1; collector.position < count; collector.position++)
        add_instruction(&collector, prototype->code[collector.position]);
    return collector.facts;
}
