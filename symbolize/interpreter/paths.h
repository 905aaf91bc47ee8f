/* The part of the analysis that each processor has in its own way. */
#pragma once

#include "symbolize/interpreter/flow.h"

/* Passes what is known before the instruction on to those that may run after it. */
void follow_instruction(struct analysis *analysis, const struct machine_instruction *instruction);

/* What holds at code that neither is a handler nor is jumped to. */
struct knowledge knowledge_at_entry(const struct analysis *analysis, const struct machine_instruction *entry);

/* The rule for the interpreter's frame while the callee runs. */
struct interpreter_rule rule_during_call(const struct analysis *analysis,
                                         const struct machine_instruction *call);

/* If the code at `entry` builds a C frame, lists where it saves the caller's registers. */
void note_saved_registers(const struct analysis *analysis, const struct machine_instruction *entry,
                          struct interpreter_map *map);
