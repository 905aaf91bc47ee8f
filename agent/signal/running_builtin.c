#include "agent/signal/running_builtin.h"

static uint32_t builtin_with_code(const struct activation *activation, vm_address code)
{
    int64_t offset = (int64_t)(code - activation->build->interpreter_start);
    for (uint32_t id = 0; offset && id < VM_MAX_BUILTINS; id++)
        if (activation->layout->builtin_code[id] == offset)
            return id;
    return 0;
}

uint32_t running_builtin(const struct walk *walk, const struct activation *activation,
                         const struct interpreter_rule *rule)
{
    const struct vm_layout *layout = activation->layout;
    if (rule->flags & RULE_IN_OWN_HANDLER)
        return layout->builtin_of_handler[handler_before(layout, walk_pc(walk) -
                                                                     activation->build->interpreter_start)];
    if (!(rule->flags & RULE_CALLS_FUNCTION))
        return 0;
    /* The callee may have made a tail call of its own, but then a register still points at it. */
    uint32_t id = builtin_with_code(activation, walk->callee_entry);
    if (!id && register_known(&walk->registers, rule->callee))
        id = builtin_with_code(activation, walk->registers.value[rule->callee]);
    return id;
}
