/* What each instruction of the interpreter does to what is known. */
#pragma once

#include "symbolize/interpreter/arch/x86_64/code.h"
#include "symbolize/interpreter/knowledge.h"

/* For any instruction but a call or a branch. */
void apply_instruction(const struct vm_layout *layout, const struct machine_instruction *instruction,
                       struct knowledge *knowledge);

/* For one way out of a conditional branch, which may have tested the type of a frame's link. */
void apply_condition(const struct machine_instruction *branch, bool taken, struct knowledge *knowledge);
