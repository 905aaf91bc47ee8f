/* Replays the bytecodes that read and write upvalues. One that never changes is a constant of the trace. */
#include <string.h>

#include "inspect/luajit/value.h"
#include "symbolize/trace/replay/replay.h"

enum {
    /* An open upvalue is checked against the trace's own stack slots. */
    UPVALUE_FAMILIES = FAMILY_UPVALUE | FAMILY_ADD | FAMILY_SUBTRACT | FAMILY_COMPARE | FAMILY_CONVERT
};

static const struct trace_upvalue *find_upvalue(const struct trace *trace, uint16_t function, uint32_t index)
{
    if (function == NO_FUNCTION)
        return NULL;
    uint32_t number = trace->functions[function].first_upvalue + index;
    const struct trace_upvalue *upvalue =
        &trace->upvalues[number < trace->record->upvalue_count ? number : 0];
    return number < trace->record->upvalue_count && upvalue->function == function && upvalue->index == index
               ? upvalue
               : NULL;
}

static uint32_t own_closure(const struct replay *replay)
{
    return replay_get(replay, -frame_overhead(replay->trace));
}

/* An upvalue of the function that is running. */
struct own_upvalue {
    uint32_t closure, index;
    const struct trace_upvalue *known; /* or NULL */
};

static struct own_upvalue own_upvalue(const struct replay *replay, uint32_t index)
{
    uint32_t closure = own_closure(replay);
    uint16_t function = function_of_constant(replay->trace, closure);
    return (struct own_upvalue){
        closure, index,
        find_upvalue(replay->trace, function == NO_FUNCTION ? replay->invocation.function : function, index)};
}

/* Closures that share an upvalue also share the IR that refers to it. */
static bool refers_to(const struct replay *replay, uint32_t ref, struct own_upvalue own)
{
    const struct ir_entry *entry = ir_at(replay->ir, ref);
    if (entry->opcode != IR_UREFO && entry->opcode != IR_UREFC)
        return false;
    const struct trace_upvalue *other =
        find_upvalue(replay->trace, function_of_constant(replay->trace, entry->left), entry->right >> 8);
    if (own.known && other)
        return own.known->address == other->address;
    return entry->right >> 8 == own.index && (own.closure == VALUE_UNKNOWN || own.closure == entry->left);
}

/* The first use of a constant upvalue ties the trace to the closure. */
static void claim_closure_guard(struct replay *replay)
{
    const struct ir_entry *guard = ir_at(replay->ir, replay->state.cursor);
    uint16_t function = function_of_constant(replay->trace, guard->right);
    if (replay->state.cursor < replay->limit && guard->opcode == IR_EQ && function != NO_FUNCTION &&
        guard->left == own_closure(replay)) {
        replay_set(replay, -frame_overhead(replay->trace), guard->right);
        replay->state.cursor++;
    }
}

/* 0 if the trace has no such constant. */
static uint32_t constant_of(const struct replay *replay, uint64_t tagged)
{
    const struct vm_layout *layout = &replay->trace->vm->layout;
    enum object_type type = type_of_value(layout, tagged);
    if (type == OBJECT_NUMBER) {
        uint32_t value = value_of_number(replay, value_as_number(layout, tagged));
        return value == VALUE_SOME_NUMBER ? 0 : value;
    }
    if (type <= OBJECT_TRUE)
        return VALUE_NIL - type;
    uint64_t address = value_address(layout, tagged);
    for (uint32_t ref = replay->ir->first; ref < VALUE_TRUE; ref++)
        if (ir_at(replay->ir, ref)->opcode == IR_KGC && ir_at(replay->ir, ref)->value == address)
            return ref;
    return 0;
}

static uint32_t earlier_value(const struct replay *replay, uint32_t end, struct own_upvalue own)
{
    for (uint32_t ref = end; (ref = ir_at(replay->ir, ref)->last_upvalue_access);) {
        const struct ir_entry *entry = ir_at(replay->ir, ref);
        if (refers_to(replay, entry->left, own))
            return entry->opcode == IR_ULOAD ? ref : entry->right;
    }
    return 0;
}

static bool extend_access(const struct replay *replay, struct run *run, struct own_upvalue own)
{
    if (!run_extend(replay, run, UPVALUE_FAMILIES, &(struct operands){1, {VALUE_UNKNOWN}}))
        return false;
    if (run->last->opcode == IR_ULOAD || run->last->opcode == IR_USTORE)
        return refers_to(replay, run->last->left, own);
    if (run->family == FAMILY_UPVALUE)
        return refers_to(replay, run->end - 1, own);
    return run->family == FAMILY_CONVERT || run->last->type < IR_TYPE_FLOAT;
}

/* An open upvalue that points to one of the trace's own stack slots gets a guard for that, and is then used
 * as that stack slot. */
static bool is_slot_check(const struct run *run)
{
    return run->last->opcode == IR_EQ && (run->last->left == IR_BASE_REF || run->last->right == IR_BASE_REF);
}

void step_upvalue_get(struct replay *replay)
{
    claim_closure_guard(replay);
    struct own_upvalue own = own_upvalue(replay, replay->instruction.d);
    uint32_t value = earlier_value(replay, replay->state.cursor, own);
    for (struct run run = run_begin(replay);
         extend_access(replay, &run, own) && run.last->opcode != IR_USTORE;) {
        if (run.last->opcode == IR_ULOAD) {
            replay_finish(replay, run.end, run.end - 1, COST_NONE);
            replay->cost += COST_UNPROVEN;
            break;
        }
        if (is_slot_check(&run) && run.end < replay->limit && ir_at(replay->ir, run.end)->opcode == IR_SLOAD)
            replay_finish(replay, run.end + 1, run.end, COST_NONE);
        if (run.family & (FAMILY_COMPARE | FAMILY_UPVALUE))
            replay_finish(replay, run.end, value ? value : VALUE_UNKNOWN, !value && !is_slot_check(&run));
    }
    if (!value && own.known)
        value = constant_of(replay, own.known->value);
    replay_finish(replay, replay->state.cursor, value ? value : VALUE_UNKNOWN,
                  value ? COST_NONE : COST_UNPROVEN);
}

void step_upvalue_set(struct replay *replay)
{
    struct own_upvalue own = own_upvalue(replay, replay->instruction.a);
    struct run run = run_begin(replay);
    replay_finish(replay, run.end, VALUE_UNSET, silence_cost(replay, &(struct operands){0}));
    while (extend_access(replay, &run, own) && run.last->opcode != IR_ULOAD) {
        if (run.last->opcode == IR_USTORE) {
            uint32_t value = run.last->right;
            bool is_other_value = replay->instruction.opcode == OP_USETV &&
                                  replay_get(replay, replay->instruction.d) != VALUE_UNKNOWN &&
                                  !values_equal(replay, value, replay_get(replay, replay->instruction.d));
            run_extend(replay, &run, FAMILY_BARRIER, &(struct operands){1, {VALUE_UNKNOWN}});
            replay_finish(replay, run.end, VALUE_UNSET, is_other_value ? COST_UNLIKELY : COST_NONE);
            return;
        }
        replay_finish(replay, run.end, VALUE_UNSET, is_slot_check(&run) ? COST_NONE : COST_UNPROVEN);
    }
}
