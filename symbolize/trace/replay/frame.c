/* Replays what happens to a frame: its set-up, its varargs and its return. */
#include <string.h>

#include "symbolize/trace/replay/replay.h"

void step_header(struct replay *replay)
{
    int parameters = replay->prototype->shape.parameter_count, overhead = frame_overhead(replay->trace);
    int count = replay->state.value_count;
    if (replay->instruction.opcode >= OP_FUNCV && count != UNKNOWN_COUNT) {
        for (int slot = -overhead; slot < parameters; slot++)
            replay_set(replay, count + overhead + slot, slot < count ? replay_get(replay, slot) : VALUE_NIL);
        replay->invocation.base = (uint16_t)(replay->invocation.base + count + overhead);
        replay->invocation.vararg_count = (uint16_t)(count > parameters ? count - parameters : 0);
        replay->state.invocation = invocation_intern(replay->trace, replay->invocation);
    }
    for (int slot = count; slot < parameters; slot++)
        replay_set(replay, slot, VALUE_NIL);
    replay_go_to(replay, 1, COST_NONE);
}

/* Stores into the stack slots from A on: as many results as B asks for, or all. */
static void store_results(struct replay *replay, const struct operands *results, uint16_t count)
{
    uint32_t wanted = instruction_b(replay->instruction) ? instruction_b(replay->instruction) - 1U : count;
    for (uint32_t i = 0; i < (wanted == UNKNOWN_COUNT ? MAX_OPERANDS : wanted); i++) {
        uint32_t missing = i < count ? VALUE_UNKNOWN : VALUE_NIL;
        replay_set(replay, replay->instruction.a + (int)i, i < results->count ? results->values[i] : missing);
    }
    replay->state.value_count = count;
}

void step_vararg(struct replay *replay)
{
    uint16_t count = replay->invocation.vararg_count;
    struct operands values = {0};
    if (count != UNKNOWN_COUNT)
        values = operands_in_slots(replay, -frame_overhead(replay->trace) - count, count);
    store_results(replay, &values, count);
    /* Arguments from before the trace are counted and loaded. */
    uint32_t families = count == UNKNOWN_COUNT ? FAMILY_COMPARE | FAMILY_ADD | FAMILY_SUBTRACT | FAMILY_BIT |
                                                     FAMILY_ADDRESS | FAMILY_HELPER | FAMILY_CONVERT
                                               : 0;
    struct run run = run_begin(replay);
    do {
        replay->state.cursor = run.end;
        if (run.end == run.start || run.last->is_guard)
            replay_go_to(replay, replay->state.position + 1, COST_NONE);
    } while (run_extend(replay, &run, families, &(struct operands){1, {VALUE_UNKNOWN}}));
}

/* Makes the replay that of the call at `position`. */
static bool move_to(struct replay *replay, uint32_t invocation, uint32_t position)
{
    if (invocation == NO_INVOCATION)
        return false;
    replay->state.invocation = invocation;
    replay->state.position = position;
    replay->invocation = replay->trace->invocations.items[invocation];
    const struct function *function = &replay->trace->functions[replay->invocation.function];
    replay->prototype = function->prototype;
    if (function->builtin_id)
        return true;
    if (!replay->prototype || !replay->prototype->code || position >= function->bytecode_count)
        return false;
    replay->instruction = replay->prototype->code[position];
    return true;
}

/* RETF names the call below the trace's frames that it returns to. That is never a tail call, which
 * would return again within the same step. */
static bool move_below_trace(struct replay *replay)
{
    const struct ir_entry *entry = ir_at(replay->ir, replay->state.cursor);
    vm_address pc = ir_at(replay->ir, entry->right)->value - sizeof(uint32_t);
    uint16_t function = function_at_pc(replay->trace, pc);
    if (replay->state.cursor >= replay->limit || entry->opcode != IR_RETF || function == NO_FUNCTION)
        return false;
    replay->state.cursor++;
    memset(replay->state.slots, 0, sizeof replay->state.slots);
    struct invocation base = {
        .function = function, .base = frame_overhead(replay->trace), .vararg_count = UNKNOWN_COUNT};
    uint32_t position = (uint32_t)((pc - replay->trace->functions[function].bytecode) / sizeof(uint32_t));
    return move_to(replay, invocation_intern(replay->trace, base), position) &&
           !opcode_is_tail_call(replay->instruction.opcode);
}

void step_return(const struct replay *replay, const struct operands *results, uint16_t count)
{
    struct replay next = *replay;
    struct invocation invocation = replay->invocation;
    if (invocation.caller == NO_INVOCATION ? move_below_trace(&next)
                                           : move_to(&next, invocation.caller, invocation.call_position))
        replay_take_results(&next, results, count);
}

/* Only pcall and xpcall stay on the stack while they call. */
static void return_through_builtin(const struct replay *replay, const struct operands *results,
                                   uint16_t count)
{
    struct operands with_status = {1, {VALUE_TRUE}};
    for (uint32_t i = 0; i < results->count && with_status.count < MAX_OPERANDS; i++)
        with_status.values[with_status.count++] = results->values[i];
    step_return(replay, &with_status, count == UNKNOWN_COUNT ? count : count + 1);
}

void replay_take_results(const struct replay *replay, const struct operands *results, uint16_t count)
{
    enum opcode opcode = replay->instruction.opcode;
    uint32_t position = replay->state.position, targets[2];
    struct replay next = *replay;
    if (!replay->prototype) {
        return_through_builtin(replay, results, count);
    } else if (opcode_is_tail_call(opcode)) {
        step_return(replay, results, count);
    } else if (opcode >= OP_CALLM && opcode <= OP_ITERN) {
        store_results(&next, results, count);
        replay_go_to(&next, position + 1, COST_NONE);
    } else if (branch_targets(replay->prototype, position, targets)) {
        replay_go_to(replay, targets[0], COST_NONE);
        replay_go_to(replay, targets[1], COST_NONE);
    } else {
        replay_finish(replay, replay->state.cursor, results->count ? results->values[0] : VALUE_UNKNOWN,
                      COST_NONE);
        /* A longer concatenation goes on with the rest. */
        if (opcode == OP_CAT && instruction_c(replay->instruction) > instruction_b(replay->instruction) + 1) {
            replay_set(&next, instruction_c(replay->instruction), VALUE_UNKNOWN);
            replay_offer(&next, COST_NONE);
        }
    }
}
