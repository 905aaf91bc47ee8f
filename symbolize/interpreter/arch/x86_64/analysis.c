/* A forward data-flow analysis. It starts at the opcodes' handlers, where the registers have
 * their usual meaning, and then at each piece of code that no branch leads to, which it
 * identifies by its first instructions. */
#include "symbolize/interpreter/analysis.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocate.h"
#include "symbolize/interpreter/arch/x86_64/effects.h"

struct analysis {
    const struct vm_layout *layout;
    struct interpreter_code code;
    struct knowledge *before; /* for each instruction */
    bool *is_handler;
    bool *is_called, *is_jumped_to;
    ARRAY(size_t) pending;
};

static size_t index_of(const struct analysis *analysis, const struct machine_instruction *instruction)
{
    return (size_t)(instruction - analysis->code.instructions);
}

static void merge_into(struct analysis *analysis, const struct machine_instruction *target,
                       const struct knowledge *knowledge)
{
    if (knowledge_merge(&analysis->before[index_of(analysis, target)], knowledge))
        *ARRAY_PUSH(analysis->pending) = index_of(analysis, target);
}

/* Every handler starts in the same known state, whichever code jumps to it. */
static void flow_to(struct analysis *analysis, const struct machine_instruction *target,
                    const struct knowledge *knowledge)
{
    if (target && target->operation != OPERATION_TRAP && !analysis->is_handler[index_of(analysis, target)])
        merge_into(analysis, target, knowledge);
}

static void follow_jump(struct analysis *analysis, const struct machine_instruction *jump,
                        const struct knowledge *knowledge)
{
    const struct machine_instruction *target = branch_target(&analysis->code, jump);
    bool starts_over =
        target &&
        target->offset == analysis->layout->handlers[handler_before(analysis->layout, jump->offset)];
    (starts_over ? merge_into : flow_to)(analysis, target, knowledge);
}

static const struct machine_instruction *first_real(const struct machine_instruction *instruction)
{
    while (instruction->operation == OPERATION_NOTHING)
        instruction++;
    return instruction;
}

static struct knowledge in_subroutine(void)
{
    return (struct knowledge){.reached = true, .kind = RULE_SUBROUTINE};
}

static struct knowledge in_bytecode(enum meaning pc)
{
    return (struct knowledge){.reached = true,
                              .kind = RULE_FRAMES,
                              .places = {[REGISTER_BASE] = MEANS_BASE, [REGISTER_BYTECODE] = (uint8_t)pc},
                              .function_slot = SLOT_INTACT,
                              .link_slot = SLOT_INTACT};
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

/* Returns what holds while a C function called here runs. */
static struct knowledge during_call(struct knowledge knowledge)
{
    apply_call(&knowledge);
    if (knowledge.in_callback) {
        knowledge.kind = RULE_FRAMES;
        knowledge.at_header = true;
    }
    /* A helper that is not handed BASE sets L->base itself, or raises an error for the frame there. */
    if (knowledge.kind == RULE_FRAMES && place_of(&knowledge, MEANS_BASE) == PLACE_COUNT)
        knowledge.thread_has_base = true;
    return knowledge;
}

static struct knowledge after_call(struct knowledge knowledge)
{
    knowledge = during_call(knowledge);
    if (knowledge.in_callback)
        knowledge.places[REGISTER_RAX] = MEANS_THREAD;
    if (knowledge.kind == RULE_EXIT) {
        /* The snapshot has been restored, and the PC saved. */
        knowledge.kind = RULE_FRAMES;
        knowledge.stack_offset = STACK_OFFSET_UNKNOWN;
        knowledge.thread_has_base = true;
        knowledge.places[PLACE_SAVED_PC] = MEANS_PC_AT;
        knowledge.function_slot = knowledge.link_slot = SLOT_INTACT;
    }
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

static void follow(struct analysis *analysis, const struct machine_instruction *instruction)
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

static void settle(struct analysis *analysis)
{
    while (analysis->pending.count)
        follow(analysis, &analysis->code.instructions[analysis->pending.items[--analysis->pending.count]]);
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

static struct knowledge at_entry(const struct analysis *analysis, const struct machine_instruction *entry)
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

static bool start_at_handlers(struct analysis *analysis)
{
    for (uint32_t opcode = 0; opcode < analysis->layout->handler_count; opcode++) {
        const struct machine_instruction *handler =
            instruction_at(&analysis->code, analysis->layout->handlers[opcode]);
        if (!handler)
            return false;
        struct knowledge knowledge = in_bytecode(MEANS_PC_AFTER);
        int32_t after_first_header = (int32_t)opcode - analysis->layout->opcode.first_header;
        knowledge.at_header = after_first_header >= 0;
        knowledge.builtin = after_first_header >= VM_HEADER_OPCODES ? (uint8_t)opcode : 0;
        flow_to(analysis, handler, &knowledge);
        analysis->is_handler[index_of(analysis, handler)] = true;
    }
    settle(analysis);
    return true;
}

static void mark_targets(struct analysis *analysis)
{
    const struct interpreter_code *code = &analysis->code;
    for (const struct machine_instruction *branch = code->instructions; branch->offset < code->size;
         branch++) {
        const struct machine_instruction *target = is_branch(branch) ? branch_target(code, branch) : NULL;
        bool *marks = branch->operation == OPERATION_CALL ? analysis->is_called : analysis->is_jumped_to;
        if (target)
            marks[index_of(analysis, target)] = true;
    }
}

/* Code that a later entry point jumps back into is not an entry point, so branch targets wait until their
 * source is analysed. */
static void start_at_other_entries(struct analysis *analysis)
{
    const struct interpreter_code *code = &analysis->code;
    for (size_t i = 1; i < code->count; i++) {
        enum operation previous = code->instructions[i - 1].operation;
        bool falls_in =
            previous != OPERATION_JUMP && previous != OPERATION_RETURN && previous != OPERATION_TRAP;
        if (analysis->before[i].reached || falls_in || analysis->is_jumped_to[i])
            continue;
        struct knowledge knowledge = at_entry(analysis, &code->instructions[i]);
        flow_to(analysis, &code->instructions[i], &knowledge);
        settle(analysis);
    }
}

static struct interpreter_rule rule_at(const struct analysis *analysis,
                                       const struct machine_instruction *instruction,
                                       const struct knowledge *knowledge)
{
    struct interpreter_rule rule = knowledge_to_rule(knowledge);
    if (knowledge->builtin && knowledge->function_slot != SLOT_INTACT &&
        handler_before(analysis->layout, instruction->offset) == knowledge->builtin)
        rule.flags |= RULE_IN_OWN_HANDLER;
    return rule;
}

static struct interpreter_rule rule_during(const struct analysis *analysis,
                                           const struct machine_instruction *call)
{
    struct knowledge knowledge = analysis->before[index_of(analysis, call)];
    const struct machine_instruction *target = branch_target(&analysis->code, call);
    if (!target || analysis->before[index_of(analysis, target)].kind != RULE_SUBROUTINE)
        knowledge = during_call(knowledge);
    bool calls_function = knowledge.kind == RULE_FRAMES && call->to.kind != OPERAND_CONSTANT;
    knowledge.at_header &= !calls_function;
    struct interpreter_rule rule = rule_at(analysis, call, &knowledge);
    if (calls_function) {
        rule.flags |= RULE_CALLS_FUNCTION;
        rule.callee = call->to.kind == OPERAND_REGISTER ? call->to.base : (uint8_t)SOURCE_NONE;
    }
    return rule;
}

static bool set_rule(struct interpreter_map *map, size_t *count, uint32_t offset,
                     struct interpreter_rule rule)
{
    size_t index = 0;
    while (index < *count && memcmp(&map->rules[index], &rule, sizeof rule) != 0)
        index++;
    if (index == INTERPRETER_MAX_RULES)
        return false;
    map->rules[index] = rule;
    *count += index == *count;
    map->rule_at[offset] = (uint8_t)index;
    return true;
}

static void note_saved_registers(const struct machine_instruction *push, struct interpreter_map *map)
{
    for (; push->operation == OPERATION_PUSH && push->to.kind == OPERAND_REGISTER &&
           push->to.base != NO_REGISTER && map->saved_register_count < INTERPRETER_MAX_SAVED_REGISTERS;
         push++)
        map->saved_registers[map->saved_register_count++] = push->to.base;
}

static bool fill_map(const struct analysis *analysis, struct interpreter_map *map)
{
    size_t rule_count = 1;
    for (size_t i = 0; i < analysis->code.count; i++) {
        const struct machine_instruction *instruction = &analysis->code.instructions[i];
        const struct knowledge *before = &analysis->before[i];
        uint32_t last_byte = instruction->offset + instruction->size - 1;
        if (!set_rule(map, &rule_count, instruction->offset, rule_at(analysis, instruction, before)) ||
            (instruction->operation == OPERATION_CALL &&
             !set_rule(map, &rule_count, last_byte, rule_during(analysis, instruction))))
            return false;
        if (before->kind == RULE_EMPTY && does_to(instruction, OPERATION_PUSH, REGISTER_RBP) &&
            !map->saved_register_count)
            note_saved_registers(instruction, map);
    }
    return map->saved_register_count != 0;
}

bool interpreter_analyse(const struct vm_description *description, struct interpreter_map *out)
{
    const struct vm_layout *layout = &description->layout;
    memset(out, 0, sizeof *out);
    if (layout->interpreter_size > VM_MAX_INTERPRETER_SIZE || layout->handler_count > VM_MAX_HANDLERS)
        return false;

    struct analysis analysis = {.layout = layout};
    bool analysed =
        interpreter_code_init(&analysis.code, description->interpreter_code, layout->interpreter_size);
    analysis.before = allocate(analysis.code.count + CODE_LOOKAHEAD, sizeof *analysis.before);
    analysis.is_handler = allocate(analysis.code.count, sizeof *analysis.is_handler);
    analysis.is_called = allocate(analysis.code.count + CODE_LOOKAHEAD, sizeof *analysis.is_called);
    analysis.is_jumped_to = allocate(analysis.code.count, sizeof *analysis.is_jumped_to);
    if (analysed)
        mark_targets(&analysis);
    analysed = analysed && start_at_handlers(&analysis);
    if (analysed) {
        start_at_other_entries(&analysis);
        analysed = fill_map(&analysis, out);
    }
    free(analysis.pending.items);
    free(analysis.is_handler);
    free(analysis.is_called);
    free(analysis.is_jumped_to);
    free(analysis.before);
    interpreter_code_deinit(&analysis.code);
    return analysed;
}
