#include "symbolize/interpreter/paths.h"

#include "symbolize/interpreter/arch/x86_64/effects.h"

static void follow_jump(struct analysis *analysis, const struct machine_instruction *jump,
                        const struct knowledge *knowledge)
{
    const struct machine_instruction *target = branch_target(&analysis->code, jump);
    bool starts_over =
        target &&
        target->offset == analysis->layout->handlers[handler_before(analysis->layout, jump->offset)];
    (starts_over ? merge_into : flow_to)(analysis, target, knowledge);
}

static struct knowledge called_from_c(const struct vm_layout *layout, int32_t pushed)
{
    return (struct knowledge){.reached = true,
                              .kind = RULE_EMPTY,
                              .stack_offset = (int16_t)(pushed - layout->c_frame.size),
                              .places = {[REGISTER_RDI] = MEANS_THREAD},
                              .function_slot = SLOT_INTACT,
                              .link_slot = SLOT_INTACT};
}

static struct knowledge after_call(struct knowledge knowledge)
{
    knowledge = knowledge_after_call(knowledge);
    if (knowledge.in_callback)
        knowledge.places[REGISTER_RAX] = MEANS_THREAD;
    return knowledge;
}

static void follow_call(struct analysis *analysis, const struct machine_instruction *call,
                        struct knowledge knowledge)
{
    const struct machine_instruction *target = branch_target(&analysis->code, call);
    enum operation first = target ? first_real(target)->operation : OPERATION_PUSH;
    if (first == OPERATION_POP) {
        /* The builtins' GC step takes its return address off the stack, and goes on as part of its caller. */
        struct knowledge inside = knowledge;
        inside.stack_offset = (int16_t)(inside.stack_offset + 8);
        flow_to(analysis, target, &inside);
        knowledge.places[REGISTER_RB] = MEANS_NOTHING;
    } else if (first == OPERATION_PUSH) {
        knowledge = after_call(knowledge);
    } else {
        struct knowledge inside = in_subroutine();
        flow_to(analysis, target, &inside);
        knowledge.places[REGISTER_RAX] = MEANS_NOTHING;
    }
    /* A subroutine that follows a call shows that the call does not return. */
    if (!analysis->is_called[index_of(analysis, call + 1)])
        flow_to(analysis, call + 1, &knowledge);
}

void follow_instruction(struct analysis *analysis, const struct machine_instruction *instruction)
{
    struct knowledge knowledge = analysis->before[index_of(analysis, instruction)];
    struct knowledge taken = knowledge;
    switch (instruction->operation) {
    case OPERATION_RETURN:
        return;
    case OPERATION_JUMP:
        follow_jump(analysis, instruction, &knowledge);
        return;
    case OPERATION_CALL:
        follow_call(analysis, instruction, knowledge);
        return;
    case OPERATION_JUMP_IF_ZERO:
    case OPERATION_JUMP_IF_NOT_ZERO:
    case OPERATION_JUMP_IF_OTHER:
        apply_condition(instruction, true, &taken);
        flow_to(analysis, branch_target(&analysis->code, instruction), &taken);
        apply_condition(instruction, false, &knowledge);
        break;
    default:
        apply_instruction(analysis->layout, instruction, &knowledge);
    }
    flow_to(analysis, instruction + 1, &knowledge);
}

/* Whether straight code from here gets to a return, a loop of its own or a new stack. A continuation or a
 * hook gets to a call, a dispatch or the interpreter's other code instead. */
static bool looks_like_subroutine(const struct analysis *analysis, const struct machine_instruction *entry)
{
    for (const struct machine_instruction *next = entry; next->operation != OPERATION_TRAP; next++) {
        if (analysis->before[index_of(analysis, next)].reached)
            return analysis->before[index_of(analysis, next)].kind == RULE_SUBROUTINE;
        if (next->operation == OPERATION_RETURN ||
            (does_to(next, OPERATION_MOVE, REGISTER_SP) && is_register(next->from, REGISTER_RDI)))
            return true;
        if (next->operation == OPERATION_CALL || next->operation == OPERATION_JUMP) {
            const struct machine_instruction *target = branch_target(&analysis->code, next);
            return next->operation == OPERATION_JUMP && target && target >= entry && target < next;
        }
    }
    return false;
}

struct knowledge knowledge_at_entry(const struct analysis *analysis, const struct machine_instruction *entry)
{
    const struct machine_instruction *first = first_real(entry);
    struct knowledge knowledge = in_bytecode(MEANS_PC_AFTER);
    if (does_to(first, OPERATION_PUSH, REGISTER_RBP)) {
        knowledge = called_from_c(analysis->layout, 8);
    } else if (does_to(first, OPERATION_PUSH, REGISTER_RBX)) {
        knowledge = called_from_c(analysis->layout, 16); /* a callback's stub has pushed rbp */
        knowledge.places[REGISTER_RDI] = MEANS_NOTHING;
        knowledge.in_callback = true;
    } else if (does_to(first, OPERATION_PUSH, REGISTER_R13)) {
        knowledge = (struct knowledge){.reached = true, .kind = RULE_EXIT};
    } else if (does_to(first, OPERATION_ADD, REGISTER_SP) ||
               (first->operation == OPERATION_LOAD_ADDRESS &&
                is_memory(first->from, REGISTER_SP, TRACE_GAP))) {
        knowledge = in_bytecode(MEANS_PC_AT); /* a trace returns to the interpreter */
        knowledge.stack_offset = TRACE_GAP;
    } else if (does_to(first, OPERATION_MOVE, REGISTER_RDI) &&
               is_memory(first->from, REGISTER_SP, analysis->layout->c_frame.thread)) {
        knowledge =
            called_from_c(analysis->layout, analysis->layout->c_frame.size); /* an error is thrown on */
    } else if (looks_like_subroutine(analysis, first)) {
        knowledge = in_subroutine();
    }
    return knowledge;
}

struct interpreter_rule rule_during_call(const struct analysis *analysis,
                                         const struct machine_instruction *call)
{
    struct knowledge knowledge = analysis->before[index_of(analysis, call)];
    const struct machine_instruction *target = branch_target(&analysis->code, call);
    if (!target || analysis->before[index_of(analysis, target)].kind != RULE_SUBROUTINE)
        knowledge = knowledge_during_call(knowledge);
    if (call->to.kind == OPERAND_CONSTANT)
        return rule_at(analysis, call, &knowledge);
    return rule_of_indirect_call(analysis, call, knowledge,
                                 call->to.kind == OPERAND_REGISTER ? call->to.base : (uint8_t)SOURCE_NONE);
}

/* They are pushed below the return address. */
void note_saved_registers(const struct analysis *analysis, const struct machine_instruction *entry,
                          struct interpreter_map *map)
{
    if (!does_to(entry, OPERATION_PUSH, REGISTER_RBP))
        return;
    int32_t offset = analysis->layout->c_frame.size - 8;
    for (const struct machine_instruction *push = entry;
         push->operation == OPERATION_PUSH && push->to.kind == OPERAND_REGISTER &&
         push->to.base != NO_REGISTER && map->saved_register_count < INTERPRETER_MAX_SAVED_REGISTERS;
         push++) {
        offset -= 8;
        map->saved_registers[map->saved_register_count++] =
            (struct saved_slot){push->to.base, (uint8_t)offset};
    }
}
