#include "symbolize/interpreter/arch/arm64/code.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocate.h"

static enum operation operation_of(uint32_t word)
{
    static const enum operation branches[] = {[BRANCH_JUMP] = OPERATION_JUMP,
                                              [BRANCH_CALL] = OPERATION_CALL,
                                              [BRANCH_IF] = OPERATION_JUMP_IF,
                                              [BRANCH_RETURN] = OPERATION_RETURN};
    if (is_hint(word))
        return OPERATION_NOTHING;
    return is_trap(word) ? OPERATION_TRAP : branches[branch_of(word).kind];
}

static bool stores_link(const struct machine_instruction *instruction)
{
    const struct access *store = &instruction->access;
    return access_moves(store, REGISTER_BYTECODE) && !store->is_load && store->base == REGISTER_BASE &&
           store->offset == -store->size;
}

/* One step of a backward analysis: an instruction keeps is_calling and has_callee only while all its
 * successors have them. Returns whether either changed. */
static bool revise_marks(const struct interpreter_code *code, struct machine_instruction *instruction)
{
    static const struct machine_instruction unmarked;
    const struct machine_instruction *next = instruction + 1, *other = next;
    if (instruction->operation == OPERATION_JUMP_IF)
        other = branch_target(code, instruction);
    else if (instruction->operation == OPERATION_JUMP)
        next = other = branch_target(code, instruction);
    if (!other || instruction->operation == OPERATION_RETURN || instruction->operation == OPERATION_TRAP)
        next = other = &unmarked;
    bool is_calling = stores_link(instruction) ||
                      (next->is_calling && other->is_calling && !writes(instruction, REGISTER_BASE) &&
                       !writes(instruction, REGISTER_BYTECODE));
    bool has_callee = loads(instruction, REGISTER_BYTECODE, REGISTER_CALLEE) ||
                      (next->has_callee && other->has_callee && !writes(instruction, REGISTER_CALLEE) &&
                       instruction->operation != OPERATION_CALL);
    bool is_changed = is_calling != instruction->is_calling || has_callee != instruction->has_callee;
    instruction->is_calling = is_calling;
    instruction->has_callee = has_callee;
    return is_changed;
}

bool interpreter_code_init(struct interpreter_code *code, const uint8_t *bytes, uint32_t size)
{
    size_t count = size / INSTRUCTION_SIZE;
    *code = (struct interpreter_code){allocate(count + CODE_LOOKAHEAD, sizeof *code->instructions), count,
                                      (uint32_t)count * INSTRUCTION_SIZE};
    for (size_t i = 0; i < count; i++) {
        uint32_t word;
        memcpy(&word, bytes + i * INSTRUCTION_SIZE, sizeof word);
        code->instructions[i] = (struct machine_instruction){.offset = (uint32_t)i * INSTRUCTION_SIZE,
                                                             .word = word,
                                                             .written = registers_written_by(word),
                                                             .size = INSTRUCTION_SIZE,
                                                             .operation = (uint8_t)operation_of(word),
                                                             .access = access_of(word),
                                                             .is_calling = true,
                                                             .has_callee = true};
    }
    for (size_t i = 0; i < CODE_LOOKAHEAD; i++)
        code->instructions[count + i] =
            (struct machine_instruction){.offset = code->size, .operation = OPERATION_TRAP};
    for (bool is_changed = true; is_changed;) {
        is_changed = false;
        for (size_t i = count; i-- > 0;)
            is_changed |= revise_marks(code, &code->instructions[i]);
    }
    return code->size == size;
}

void interpreter_code_deinit(struct interpreter_code *code)
{
    free(code->instructions);
}

const struct machine_instruction *instruction_at(const struct interpreter_code *code, int64_t offset)
{
    if (offset < 0 || offset >= code->size || offset % INSTRUCTION_SIZE)
        return NULL;
    return &code->instructions[offset / INSTRUCTION_SIZE];
}

const struct machine_instruction *branch_target(const struct interpreter_code *code,
                                                const struct machine_instruction *branch)
{
    struct branch decoded = branch_of(branch->word);
    return decoded.is_indirect ? NULL : instruction_at(code, (int64_t)branch->offset + decoded.distance);
}
