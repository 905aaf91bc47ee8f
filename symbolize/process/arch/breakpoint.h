/* Software breakpoints. */
#pragma once

#include "symbolize/process/arch/traced_registers.h"

/* These return a word of code with a breakpoint in place of its first instruction, and with
 * the original restored. */
long code_with_breakpoint(long word);
long code_without_breakpoint(long word, long original);

/* For a thread that has had a SIGTRAP: where the breakpoint is, if it was one. */
uint64_t breakpoint_address(const struct traced_registers *registers);
void traced_set_pc(struct traced_registers *registers, uint64_t pc);

/* At a function's first instruction. */
uint64_t traced_first_argument(const struct traced_registers *registers);
