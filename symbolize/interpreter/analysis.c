/* A forward data-flow analysis. It starts at the opcodes' handlers, where the registers have
 * their usual meaning, and then at each piece of code that no branch leads to, which it
 * identifies by its first instructions. */
#include "symbolize/interpreter/analysis.h"

#include <stdlib.h>
#include <string.h>

#include "symbolize/interpreter/paths.h"

static void settle(struct analysis *analysis)
{
    while (analysis->pending.count)
        follow_instruction(analysis,
                           &analysis->code.instructions[analysis->pending.items[--analysis->pending.count]]);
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
        struct knowledge knowledge = knowledge_at_entry(analysis, &code->instructions[i]);
        flow_to(analysis, &code->instructions[i], &knowledge);
        settle(analysis);
    }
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

static bool fill_map(const struct analysis *analysis, struct interpreter_map *map)
{
    size_t rule_count = 1;
    for (size_t i = 0; i < analysis->code.count; i++) {
        const struct machine_instruction *instruction = &analysis->code.instructions[i];
        const struct knowledge *before = &analysis->before[i];
        uint32_t last_byte = instruction->offset + instruction->size - 1;
        if (!set_rule(map, &rule_count, instruction->offset, rule_at(analysis, instruction, before)) ||
            (instruction->operation == OPERATION_CALL &&
             !set_rule(map, &rule_count, last_byte, rule_during_call(analysis, instruction))))
            return false;
        if (before->kind == RULE_EMPTY && !map->saved_register_count)
            note_saved_registers(analysis, instruction, map);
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
