#include "inspect/walk/running_builtin.h"

#include "inspect/arch/jit_code.h"

static uint32_t builtin_with_code(const struct activation *activation, vm_address code)
{
    int64_t offset = (int64_t)(code - activation->build->interpreter_start);
    for (uint32_t id = 0; offset && id < VM_MAX_BUILTINS; id++)
        if (activation->layout->builtin_code[id] == offset)
            return id;
    return 0;
}

/* An upper bound on the end of a builtin's code, for the search for its tail call. */
static int32_t end_of_code(const struct vm_layout *layout, int32_t start)
{
    enum {
        LONGEST_FALLBACK = 192
    };
    int64_t end = (int64_t)start + LONGEST_FALLBACK;
    for (uint32_t id = 0; id < VM_MAX_BUILTINS; id++)
        if (layout->builtin_code[id] > start && layout->builtin_code[id] < end)
            end = layout->builtin_code[id];
    return (int32_t)end;
}

/* Only for builtins in assembly: no register keeps their fallback's address. */
static uint32_t builtin_with_tail_call(struct reader *reader, const struct activation *activation,
                                       vm_address target)
{
    const struct vm_layout *layout = activation->layout;
    vm_address origin = activation->build->interpreter_start;
    for (uint32_t opcode = 0; target && opcode < VM_MAX_HANDLERS; opcode++) {
        uint8_t id = layout->builtin_of_handler[opcode];
        int32_t start = layout->builtin_code[id];
        if (start &&
            code_jumps_to(reader, member(origin, start), member(origin, end_of_code(layout, start)), target))
            return id;
    }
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
    if (!id && rule->callee == SOURCE_NONE)
        id = builtin_with_tail_call(walk->reader, activation, walk->callee_entry);
    return id;
}
