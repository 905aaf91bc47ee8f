/* The state of the analysis, and how knowledge spreads in it. */
#pragma once

#include "base/allocate.h"
#include "symbolize/interpreter/arch/code.h"
#include "symbolize/interpreter/knowledge.h"

struct analysis {
    const struct vm_layout *layout;
    struct interpreter_code code;
    struct knowledge *before; /* for each instruction */
    bool *is_handler;
    bool *is_called, *is_jumped_to;
    ARRAY(size_t) pending;
};

static inline size_t index_of(const struct analysis *analysis, const struct machine_instruction *instruction)
{
    return (size_t)(instruction - analysis->code.instructions);
}

static inline const struct machine_instruction *first_real(const struct machine_instruction *instruction)
{
    while (instruction->operation == OPERATION_NOTHING)
        instruction++;
    return instruction;
}

/* Merges what holds on one more path to `target`, and queues `target` if that changed what is known there. */
void merge_into(struct analysis *analysis, const struct machine_instruction *target,
                const struct knowledge *knowledge);

/* The same, unless `target` is NULL or a handler. Every handler starts in the same known state, whichever
 * code jumps to it. */
void flow_to(struct analysis *analysis, const struct machine_instruction *target,
             const struct knowledge *knowledge);

struct knowledge in_subroutine(void);
struct knowledge in_bytecode(enum meaning pc);

struct interpreter_rule rule_at(const struct analysis *analysis,
                                const struct machine_instruction *instruction,
                                const struct knowledge *knowledge);

/* A Lua frame makes such a call only to its own C function. `callee` is the source that keeps its address. */
struct interpreter_rule rule_of_indirect_call(const struct analysis *analysis,
                                              const struct machine_instruction *call, struct knowledge during,
                                              uint8_t callee);
