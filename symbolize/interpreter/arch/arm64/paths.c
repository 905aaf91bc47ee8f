#include "symbolize/interpreter/paths.h"

#include "symbolize/interpreter/arch/arm64/effects.h"

static void go_on(struct analysis *analysis, const struct machine_instruction *target,
                  struct knowledge knowledge)
{
    if (!target)
        return;
    apply_arrival(target, &knowledge);
    flow_to(analysis, target, &knowledge);
}

/* Whether straight code from here gets to a return or a new stack. A continuation or a hook gets to a call, a
 * dispatch or the interpreter's other code instead. */
static bool looks_like_subroutine(const struct machine_instruction *next)
{
    for (; next->operation != OPERATION_TRAP && next->operation != OPERATION_CALL &&
           next->operation != OPERATION_JUMP;
         next++)
        if (next->operation == OPERATION_RETURN || writes(next, REGISTER_SP))
            return !stack_lowered_by(next);
    return false;
}

static bool builds_c_frame(const struct analysis *analysis, const struct machine_instruction *entry)
{
    return stack_lowered_by(first_real(entry)) == analysis->layout->c_frame.size;
}

/* A subroutine that follows a call shows that the call does not return. It raises an error for L->base. */
static bool never_returns(const struct analysis *analysis, const struct machine_instruction *call)
{
    return analysis->is_called[index_of(analysis, call + 1)];
}

static void follow_call(struct analysis *analysis, const struct machine_instruction *call,
                        struct knowledge knowledge)
{
    const struct machine_instruction *target = branch_target(&analysis->code, call);
    if (!target || builds_c_frame(analysis, target)) {
        knowledge = knowledge_after_call(knowledge);
    } else if (looks_like_subroutine(target)) {
        go_on(analysis, target, in_subroutine());
    } else {
        /* The builtins' GC step is part of its caller. It loads BASE again before it returns. */
        go_on(analysis, target, knowledge);
    }
    if (!never_returns(analysis, call))
        go_on(analysis, call + 1, knowledge);
}

void follow_instruction(struct analysis *analysis, const struct machine_instruction *instruction)
{
    struct knowledge knowledge = analysis->before[index_of(analysis, instruction)];
    struct knowledge taken = knowledge;
    switch (instruction->operation) {
    case OPERATION_RETURN:
        return;
    case OPERATION_JUMP:
        go_on(analysis, branch_target(&analysis->code, instruction), knowledge);
        return;
    case OPERATION_CALL:
        follow_call(analysis, instruction, knowledge);
        return;
    case OPERATION_JUMP_IF:
        apply_condition(instruction, &taken);
        go_on(analysis, branch_target(&analysis->code, instruction), taken);
        break;
    default:
        apply_instruction(analysis->layout, instruction, &knowledge);
    }
    go_on(analysis, instruction + 1, knowledge);
}

static bool is_in_prologue(const struct machine_instruction *instruction)
{
    return instruction->operation == OPERATION_OTHER &&
           !(instruction->written & ~(UINT64_C(1) << REGISTER_SP | UINT64_C(1) << REGISTER_FP));
}

static struct knowledge called_from_c(const struct analysis *analysis,
                                      const struct machine_instruction *first)
{
    while (is_in_prologue(first))
        first++;
    /* A callback's stub passes the global_State in x10. */
    return (struct knowledge){.reached = true,
                              .kind = RULE_EMPTY,
                              .stack_offset = (int16_t)-analysis->layout->c_frame.size,
                              .function_slot = SLOT_INTACT,
                              .link_slot = SLOT_INTACT,
                              .unsaved = RULE_REGISTERS_UNSAVED | RULE_RETURN_UNSAVED,
                              .in_callback = loads(first, REGISTER_BYTECODE, REGISTER_X10)};
}

struct knowledge knowledge_at_entry(const struct analysis *analysis, const struct machine_instruction *entry)
{
    const struct machine_instruction *first = first_real(entry);
    int32_t lowered = stack_lowered_by(first);
    if (builds_c_frame(analysis, first))
        return called_from_c(analysis, first);
    /* The exit handler saves every register. The other is the FFI's call routine, in a build with no FDE. */
    if (lowered)
        return (struct knowledge){
            .reached = true, .kind = lowered > analysis->layout->c_frame.size ? RULE_EXIT : RULE_UNKNOWN};
    if (loads(first, REGISTER_THREAD, REGISTER_SP))
        return in_bytecode(MEANS_PC_AT); /* a trace returns to the interpreter */
    return looks_like_subroutine(first) ? in_subroutine() : in_bytecode(MEANS_PC_AFTER);
}

/* A value that is no function is called. The helper that looks for its metamethod gets the caller's base, and
 * an error from there is the caller's. */
static struct interpreter_rule rule_for_call_metamethod(const struct analysis *analysis,
                                                        const struct machine_instruction *call)
{
    struct knowledge knowledge = in_bytecode(MEANS_CALL_LINK);
    knowledge.places[REGISTER_BASE] = MEANS_NOTHING;
    knowledge.thread_has_base = true;
    struct interpreter_rule rule = rule_at(analysis, call, &knowledge);
    rule.flags |= RULE_CALLEE_HAS_BASE;
    return rule;
}

struct interpreter_rule rule_during_call(const struct analysis *analysis,
                                         const struct machine_instruction *call)
{
    struct knowledge knowledge = analysis->before[index_of(analysis, call)];
    const struct machine_instruction *target = branch_target(&analysis->code, call);
    if (call->is_calling)
        return rule_for_call_metamethod(analysis, call);
    knowledge.thread_has_base |= never_returns(analysis, call);
    if (!target || !looks_like_subroutine(target))
        knowledge = knowledge_during_call(knowledge);
    /* The callee's address is in a register that it need not keep. */
    return branch_of(call->word).is_indirect ? rule_of_indirect_call(analysis, call, knowledge, SOURCE_NONE)
                                             : rule_at(analysis, call, &knowledge);
}

void note_saved_registers(const struct analysis *analysis, const struct machine_instruction *entry,
                          struct interpreter_map *map)
{
    if (!builds_c_frame(analysis, entry))
        return;
    for (const struct machine_instruction *next = first_real(entry) + 1; is_in_prologue(next); next++) {
        const struct access *store = &next->access;
        for (int i = 0; i < store->count && !store->is_vector && store->base == REGISTER_SP; i++)
            if (store->registers[i] < REGISTER_FP && store->registers[i] >= REGISTER_X19 &&
                map->saved_register_count < INTERPRETER_MAX_SAVED_REGISTERS)
                map->saved_registers[map->saved_register_count++] =
                    (struct saved_slot){store->registers[i], (uint8_t)(store->offset + i * store->size)};
    }
}
