/* Which functions the replay tries where nothing names the one that is called.
 *
 * The FFI takes a metatype's functions for constants, with no guard. Trying every function of the trace at
 * every access to C data would drown the true path. So the replay first tries those that the rest of the
 * trace makes likely, and all the others only where that explains too little. */
#include <string.h>

#include "inspect/luajit/value.h"
#include "symbolize/trace/replay/replay.h"

enum {
    MAX_GUESSES = 1
};

static bool is_in_upvalue(const struct trace *trace, const struct function *function)
{
    vm_address closure = ir_at(&trace->ir, function->constant)->value;
    for (uint32_t i = 0; i < trace->record->upvalue_count; i++)
        if (value_as(&trace->vm->layout, trace->upvalues[i].value, OBJECT_FUNCTION) == closure)
            return true;
    return false;
}

/* Such as cdata.__index. The replay has no frames for these. */
static bool is_part_of_ffi(const struct trace *trace, const struct function *function)
{
    return function->builtin_id && strstr(trace->vm->builtin_names[function->builtin_id], ".__");
}

/* Most constants come from a guard or an upvalue. Returns whether any does not. */
static bool find_unaccounted(struct trace *trace)
{
    struct function *functions = trace->functions;
    for (uint32_t i = 0; i < trace->function_count; i++)
        functions[i].clues.is_unaccounted = functions[i].constant && ir_is_constant(functions[i].constant);
    for (uint32_t ref = IR_BASE_REF; ref < trace->ir.end; ref++) {
        const struct ir_entry *guard = ir_at(&trace->ir, ref);
        uint16_t function = guard->opcode == IR_EQ ? function_of_constant(trace, guard->right) : NO_FUNCTION;
        if (function != NO_FUNCTION)
            functions[function].clues.is_unaccounted = false;
    }
    bool found = false;
    for (struct function *function = functions; function < functions + trace->function_count; function++) {
        if (function->clues.is_unaccounted &&
            (is_part_of_ffi(trace, function) || is_in_upvalue(trace, function)))
            function->clues.is_unaccounted = false;
        found |= function->clues.is_unaccounted;
    }
    return found;
}

/* Constants are numbered downwards as they are made, and that of an HREFK is made for its first use. That no
 * longer holds once the trace has made a table, as a lookup in that is taken back and leaves its constant. */
static void find_first_refs(struct trace *trace)
{
    uint32_t newest = IR_BASE_REF;
    for (uint32_t ref = IR_BASE_REF; ref < trace->ir.end; ref++) {
        const struct ir_entry *entry = ir_at(&trace->ir, ref);
        if (ir_family(entry) == FAMILY_NEW_TABLE)
            return;
        if (entry->opcode != IR_HREFK || entry->right >= newest)
            continue;
        newest = entry->right;
        for (uint32_t i = 0; i < trace->function_count; i++)
            if (trace->functions[i].constant < newest)
                trace->functions[i].clues.first_ref = (uint16_t)ref;
    }
}

static bool is_call(enum opcode opcode)
{
    return opcode >= OP_CALLM && opcode <= OP_ITERC;
}

/* So far, the only invocations are those of the snapshots. */
static void find_roles(struct trace *trace)
{
    const struct invocation *invocations = trace->invocations.items;
    for (size_t i = 0; i < trace->invocations.count; i++) {
        const struct invocation *callee = &invocations[i];
        const struct prototype *caller =
            callee->caller == NO_INVOCATION
                ? NULL
                : trace->functions[invocations[callee->caller].function].prototype;
        if (!caller || !caller->code || callee->call_position >= caller->shape.bytecode_count)
            continue;
        if (is_call(caller->code[callee->call_position].opcode))
            trace->functions[callee->function].clues.is_called = true;
        else
            trace->functions[callee->function].clues.is_metamethod = true;
    }
}

void guess_find_clues(struct trace *trace)
{
    if (trace->has_clues)
        return;
    trace->has_clues = true;
    if (find_unaccounted(trace)) {
        find_first_refs(trace);
        find_roles(trace);
    }
}

/* Inside a guessed function all values are unknown, which leads to more guesses. So the replay may guess only
 * a few times before it must explain some IR. */
bool guess_begin(struct replay *replay, uint32_t cursor)
{
    struct replay_state *state = &replay->state;
    if (state->guess_cursor != cursor)
        state->guesses = 0;
    state->guess_cursor = (uint16_t)cursor;
    replay_note_guess(replay);
    return ++state->guesses <= MAX_GUESSES;
}

static bool is_running(const struct replay *replay, uint16_t function)
{
    const struct invocation *invocations = replay->trace->invocations.items;
    for (uint32_t i = replay->state.invocation; i != NO_INVOCATION; i = invocations[i].caller)
        if (invocations[i].function == function)
            return true;
    return false;
}

static bool fits_role(const struct replay *replay, const struct function *function)
{
    /* A tail call takes the place of whatever made it. */
    if (!replay->prototype || opcode_is_tail_call(replay->instruction.opcode))
        return true;
    if (is_call(replay->instruction.opcode))
        return function->clues.is_called || !function->clues.is_metamethod;
    return function->clues.is_metamethod || !function->clues.is_called;
}

static bool takes_arguments(const struct prototype *prototype, uint32_t count)
{
    return !prototype || count == UNKNOWN_COUNT || prototype->shape.flags & PROTOTYPE_VARARG ||
           prototype->shape.parameter_count >= count;
}

bool guess_includes(const struct replay *replay, uint16_t index, uint32_t argument_count)
{
    const struct function *function = &replay->trace->functions[index];
    return replay->trace->snapshots[replay->state.snapshot - 1].guesses_widely ||
           (function->clues.is_unaccounted && function->clues.first_ref <= replay->state.guess_cursor &&
            fits_role(replay, function) && takes_arguments(function->prototype, argument_count) &&
            !is_running(replay, index));
}
