/* What each instruction of the interpreter does to what is known. */
#pragma once

#include "symbolize/interpreter/arch/arm64/code.h"
#include "symbolize/interpreter/knowledge.h"

/* For any instruction but a call or a branch. */
void apply_instruction(const struct vm_layout *layout, const struct machine_instruction *instruction,
                       struct knowledge *knowledge);

/* For the way out of a conditional branch that is taken. It may have tested the type of a frame's link. */
void apply_condition(const struct machine_instruction *branch, struct knowledge *knowledge);

/* Adds what the code from `instruction` on shows of the registers, whichever path has led there. */
void apply_arrival(const struct machine_instruction *instruction, struct knowledge *knowledge);

/* By how many bytes the instruction lowers the stack pointer. */
int32_t stack_lowered_by(const struct machine_instruction *instruction);
