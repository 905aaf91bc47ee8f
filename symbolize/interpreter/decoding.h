/* What each processor's arch/code.h offers, with structs of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interpreter_code;
struct machine_instruction;

enum {
    CODE_LOOKAHEAD = 4
};

bool interpreter_code_init(struct interpreter_code *code, const uint8_t *bytes, uint32_t size);
void interpreter_code_deinit(struct interpreter_code *code);

/* Returns the instruction that starts at `offset`, or NULL. */
const struct machine_instruction *instruction_at(const struct interpreter_code *code, int64_t offset);

/* Returns where a direct branch or call goes, or NULL if it is indirect or leaves the interpreter. */
const struct machine_instruction *branch_target(const struct interpreter_code *code,
                                                const struct machine_instruction *branch);
