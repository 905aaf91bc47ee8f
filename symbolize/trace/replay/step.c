/* Replays one bytecode: loads its operands, and hands it to the step for its kind. */
#include "symbolize/trace/replay/replay.h"

static bool is_between(int value, int first, int last)
{
    return value >= first && value <= last;
}

static bool reads_as_table_bytecode(struct instruction instruction, int slot)
{
    enum opcode opcode = instruction.opcode;
    bool has_key = opcode == OP_TGETV || opcode == OP_TGETR || opcode == OP_TSETV || opcode == OP_TSETR;
    if (opcode == OP_TSETM)
        return slot >= instruction.a - 1;
    return slot == instruction_b(instruction) || (has_key && slot == instruction_c(instruction)) ||
           (opcode >= OP_TSETV && slot == instruction.a);
}

/* Negative stack slots hold the function and its frame. */
static bool reads(struct instruction instruction, int slot)
{
    int opcode = instruction.opcode, a = instruction.a;
    int b = instruction_b(instruction), c = instruction_c(instruction);
    if (is_between(opcode, OP_ISLT, OP_ISNEP) || opcode == OP_ISTYPE || opcode == OP_ISNUM)
        return slot == a || (opcode <= OP_ISNEV && slot == instruction.d);
    if (is_between(opcode, OP_ISTC, OP_LEN) || opcode == OP_BNOT)
        return slot == instruction.d;
    if (is_between(opcode, OP_ADDVN, OP_POW) || is_between(opcode, OP_BAND, OP_BSAR))
        return slot == b || (opcode >= OP_ADDVV && slot == c);
    if (is_between(opcode, OP_UGET, OP_USETP) || opcode == OP_GGET || opcode == OP_VARG)
        return slot < 0 || (opcode == OP_USETV && slot == instruction.d);
    if (is_between(opcode, OP_TGETV, OP_TSETR))
        return reads_as_table_bytecode(instruction, slot);
    if (is_between(opcode, OP_ITERC, OP_ISNEXT))
        return is_between(slot, a - 3, a - 1);
    if (is_between(opcode, OP_CALLM, OP_RET1) || is_between(opcode, OP_ITERL, OP_JITERL))
        return slot >= a;
    return (opcode == OP_CAT && is_between(slot, b, c)) || (opcode == OP_GSET && (slot == a || slot < 0));
}

static void load_operands(struct replay *replay)
{
    for (; replay->state.cursor < replay->limit; replay->state.cursor++) {
        const struct ir_entry *entry = ir_at(replay->ir, replay->state.cursor);
        int slot = entry->left - replay->invocation.base;
        if (ir_is_filler(entry))
            continue;
        if (entry->opcode != IR_SLOAD || !reads(replay->instruction, slot))
            return;
        replay_set(replay, slot, replay->state.cursor);
    }
}

/* JLOOP hides the bytecode that a trace starts at. */
static struct instruction unpatched(const struct replay *replay)
{
    const struct prototype *prototype = replay->prototype;
    uint32_t position = replay->state.position;
    struct instruction instruction = prototype->code[position];
    if (instruction.opcode != OP_JLOOP)
        return instruction;
    if (position + 1 < prototype->shape.bytecode_count &&
        is_between(prototype->code[position + 1].opcode, OP_ITERL, OP_JITERL))
        return (struct instruction){.opcode = OP_ITERN, .a = prototype->code[position + 1].a};
    const struct record_trace *record = replay->trace->record;
    vm_address pc =
        replay->trace->functions[replay->invocation.function].bytecode + position * sizeof(uint32_t);
    if (record->root || pc != record->start_pc)
        return instruction;
    struct opcode_map opcodes;
    opcode_map_init(&opcodes, replay->trace->vm);
    return instruction_decode(&opcodes, record->start_instruction);
}

static void step_constant(const struct replay *replay, uint32_t value)
{
    replay_finish(replay, replay->state.cursor, value == VALUE_UNSET ? VALUE_UNKNOWN : value,
                  value == VALUE_UNSET || value == VALUE_SOME_NUMBER ? COST_FOREIGN : COST_NONE);
}

static uint32_t negation(const struct replay *replay, uint32_t value)
{
    enum ir_type type = value_type(replay, value);
    if (type == IR_TYPE_NONE)
        return VALUE_UNKNOWN;
    return type <= IR_TYPE_FALSE ? VALUE_TRUE : VALUE_FALSE;
}

/* Offers each run of these families, and none. */
static void step_loosely(const struct replay *replay, uint32_t families, uint32_t next_position)
{
    struct operands anything = {1, {VALUE_UNKNOWN}};
    struct replay next = *replay;
    struct run run = run_begin(replay);
    do {
        next.state.cursor = run.end;
        replay_go_to(&next, next_position, COST_NONE);
    } while (run_extend(replay, &run, families, &anything));
}

static void step_coercion(struct replay *replay)
{
    struct operands operands = operands_in_slots(replay, replay->instruction.a, 1);
    struct run run = run_begin(replay);
    replay_go_to(replay, replay->state.position + 1, COST_NONE);
    if (!run_extend(replay, &run, FAMILY_CONVERT | FAMILY_STRING, &operands))
        return;
    replay_set(replay, replay->instruction.a, run.end - 1);
    replay_finish(replay, run.end, VALUE_UNSET, run.cost);
}

static uint16_t add_count(uint16_t count, int more)
{
    return count == UNKNOWN_COUNT ? count : (uint16_t)(count + more);
}

static void step_return_slots(const struct replay *replay, uint16_t count)
{
    struct operands results =
        operands_in_slots(replay, replay->instruction.a, count == UNKNOWN_COUNT ? 0 : count);
    step_return(replay, &results, count);
}

static bool step_table(const struct replay *replay)
{
    struct instruction instruction = replay->instruction;
    uint32_t table = replay_get(replay, instruction_b(instruction)), key;
    /* clang-format off */
    switch (instruction.opcode) {
    case OP_GGET: case OP_GSET:
        table = VALUE_UNKNOWN;
        key = value_of_string_operand(replay, instruction.d);
        break;
    case OP_TGETS: case OP_TSETS: key = value_of_string_operand(replay, instruction_c(instruction)); break;
    case OP_TGETB: case OP_TSETB: key = value_of_number(replay, instruction_c(instruction)); break;
    case OP_TGETV: case OP_TSETV: case OP_TGETR: case OP_TSETR:
        key = replay_get(replay, instruction_c(instruction));
        break;
    default: return false;
    }
    /* clang-format on */
    if (key != VALUE_UNSET)
        (opcode_sets_a(instruction.opcode) ? step_table_get : step_table_set)(replay, table, key);
    return true;
}

static void step_iterator_call(struct replay *replay)
{
    int a = replay->instruction.a;
    replay_set(replay, a, replay_get(replay, a - 3));
    replay_set(replay, a + frame_overhead(replay->trace), replay_get(replay, a - 2));
    replay_set(replay, a + frame_overhead(replay->trace) + 1, replay_get(replay, a - 1));
    step_call(replay, a, 2);
}

static void step_other(struct replay *replay)
{
    struct instruction instruction = replay->instruction;
    uint32_t position = replay->state.position, cursor = replay->state.cursor;
    uint16_t many = replay->state.value_count;
    /* clang-format off */
    switch (instruction.opcode) {
    case OP_ISTYPE: case OP_ISNUM: step_coercion(replay); break;
    case OP_MOV: replay_finish(replay, cursor, replay_get(replay, instruction.d), COST_NONE); break;
    case OP_NOT: replay_finish(replay, cursor, negation(replay, replay_get(replay, instruction.d)), COST_NONE); break;
    case OP_LEN: step_length(replay); break;
    case OP_CAT: step_concatenate(replay); break;
    case OP_KSTR: step_constant(replay, value_of_string_operand(replay, instruction.d)); break;
    case OP_KCDATA: step_constant(replay, VALUE_UNKNOWN); break;
    case OP_KSHORT: step_constant(replay, value_of_number(replay, (int16_t)instruction.d)); break;
    case OP_KNUM: step_constant(replay, value_of_number_operand(replay, instruction.d)); break;
    case OP_KPRI: step_constant(replay, VALUE_NIL - instruction.d % 3U); break;
    case OP_KNIL:
        for (int slot = instruction.a; slot <= instruction.d; slot++)
            replay_set(replay, slot, VALUE_NIL);
        replay_go_to(replay, position + 1, COST_NONE);
        break;
    case OP_UGET: step_upvalue_get(replay); break;
    case OP_USETV: case OP_USETS: case OP_USETN: case OP_USETP: step_upvalue_set(replay); break;
    case OP_TNEW: case OP_TDUP: step_new_table(replay); break;
    case OP_TSETM:
        step_loosely(replay, FAMILY_FIELD | FAMILY_ADDRESS | FAMILY_COMPARE | FAMILY_CONVERT | FAMILY_TABLE_STORE |
                     FAMILY_BARRIER, position + 1);
        break;
    case OP_CALL: case OP_CALLT: step_call(replay, instruction.a, instruction_c(instruction) - 1); break;
    case OP_CALLM: case OP_CALLMT: step_call(replay, instruction.a, add_count(many, instruction_c(instruction))); break;
    case OP_ITERC: step_iterator_call(replay); break;
    case OP_ITERN: step_next(replay); break;
    case OP_VARG: step_vararg(replay); break;
    case OP_ISNEXT: step_loosely(replay, FAMILY_FIELD | FAMILY_COMPARE, jump_target(instruction, position)); break;
    case OP_RETM: step_return_slots(replay, add_count(many, instruction.d)); break;
    case OP_RET: case OP_RET0: case OP_RET1: step_return_slots(replay, instruction.d - 1); break;
    case OP_ITERL: case OP_IITERL: case OP_JITERL: step_iterate(replay); break;
    case OP_LOOP: case OP_ILOOP: case OP_JLOOP: replay_go_to(replay, position + 1, COST_NONE); break;
    case OP_JMP: replay_go_to(replay, jump_target(instruction, position), COST_NONE); break;
    default: break; /* no trace goes through it */
    }
    /* clang-format on */
}

static void step_bytecode(struct replay *replay)
{
    int opcode = replay->instruction.opcode;
    if (is_between(opcode, OP_ISLT, OP_ISNEP))
        step_compare(replay);
    else if (is_between(opcode, OP_ISTC, OP_ISF))
        step_test(replay);
    else if (is_between(opcode, OP_ADDVN, OP_POW) || opcode == OP_UNM || is_between(opcode, OP_BNOT, OP_BSAR))
        step_arithmetic(replay);
    else if (is_between(opcode, OP_FORI, OP_JFORL))
        step_for(replay);
    else if (is_between(opcode, OP_FUNCF, OP_JFUNCV))
        step_header(replay);
    else if (!step_table(replay))
        step_other(replay);
}

/* Before its last snapshot, a trace turns the integers in its stack slots back into numbers. */
static void offer_snapshot_here(const struct replay *current)
{
    bool is_last = current->state.snapshot + 1 == current->trace->record->snapshot_count;
    if (!is_last && current->state.cursor != current->limit)
        return;
    struct replay replay = *current;
    while (is_last && replay.state.cursor < replay.limit &&
           (ir_at(replay.ir, replay.state.cursor)->opcode == IR_CONV ||
            ir_is_filler(ir_at(replay.ir, replay.state.cursor))))
        replay.state.cursor++;
    if (replay_meet_snapshot(&replay, replay.state.position))
        replay_offer(&replay, COST_NONE);
}

void replay_step(struct replay *replay)
{
    const struct trace *trace = replay->trace;
    if (replay->state.invocation == NO_INVOCATION)
        return;
    replay->ir = &trace->ir;
    replay->limit = trace->snapshots[replay->state.snapshot].raw.ref;
    replay->invocation = trace->invocations.items[replay->state.invocation];
    const struct function *function = &trace->functions[replay->invocation.function];
    replay->prototype = function->prototype;
    if (function->builtin_id) {
        offer_snapshot_here(replay);
        step_builtin(replay);
        return;
    }
    if (!replay->prototype || !replay->prototype->code || replay->state.position >= function->bytecode_count)
        return;
    replay->instruction = unpatched(replay);
    if (replay->state.branch_target) {
        step_guard(replay);
        return;
    }
    load_operands(replay);
    offer_snapshot_here(replay);
    step_bytecode(replay);
}
