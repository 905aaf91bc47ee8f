#include "symbolize/interpreter/flow.h"

void merge_into(struct analysis *analysis, const struct machine_instruction *target,
                const struct knowledge *knowledge)
{
    if (knowledge_merge(&analysis->before[index_of(analysis, target)], knowledge))
        *ARRAY_PUSH(analysis->pending) = index_of(analysis, target);
}

void flow_to(struct analysis *analysis, const struct machine_instruction *target,
             const struct knowledge *knowledge)
{
    if (target && target->operation != OPERATION_TRAP && !analysis->is_handler[index_of(analysis, target)])
        merge_into(analysis, target, knowledge);
}

struct knowledge in_subroutine(void)
{
    return (struct knowledge){.reached = true, .kind = RULE_SUBROUTINE};
}

struct knowledge in_bytecode(enum meaning pc)
{
    return (struct knowledge){.reached = true,
                              .kind = RULE_FRAMES,
                              .places = {[REGISTER_BASE] = MEANS_BASE, [REGISTER_BYTECODE] = (uint8_t)pc},
                              .function_slot = SLOT_INTACT,
                              .link_slot = SLOT_INTACT};
}

struct interpreter_rule rule_at(const struct analysis *analysis,
                                const struct machine_instruction *instruction,
                                const struct knowledge *knowledge)
{
    struct interpreter_rule rule = knowledge_to_rule(knowledge);
    if (knowledge->builtin && knowledge->function_slot != SLOT_INTACT &&
        handler_before(analysis->layout, instruction->offset) == knowledge->builtin)
        rule.flags |= RULE_IN_OWN_HANDLER;
    return rule;
}

struct interpreter_rule rule_of_indirect_call(const struct analysis *analysis,
                                              const struct machine_instruction *call, struct knowledge during,
                                              uint8_t callee)
{
    bool calls_function = during.kind == RULE_FRAMES;
    during.at_header &= !calls_function;
    struct interpreter_rule rule = rule_at(analysis, call, &during);
    if (calls_function) {
        rule.flags |= RULE_CALLS_FUNCTION;
        rule.callee = callee;
    }
    return rule;
}
