/* The product's path from registers to a stack: layout, interpreter analysis, walker, ring and models. */
#pragma once

#include "inspect/layout/discover.h"
#include "inspect/walk/walker.h"
#include "tests/oracle/step.h"

/* Faults that the oracle puts in on purpose, to show that it catches them. */
enum mutation {
    MUTATION_NONE,
    MUTATION_TRUST_BASE,
    MUTATION_DROP_LEAF,
    MUTATION_DROP_INLINED,
    MUTATION_LINE_OFF,
    MUTATION_DROP_NATIVE,
    MUTATION_TRUST_HEAP
};

struct subject_options {
    enum mutation mutation;
    bool without_code_offsets;  /* as if snapshots did not have them */
    bool analyses_whole_traces; /* as the recorder does for hot ones */
    bool lists_traces;
    bool from_outside;  /* knows only what can be found with no agent, and walks copies of the pages */
    uint32_t ring_size; /* a power of two, or 0 for one that holds any trace */
};

struct subject {
    struct lua_module module;
    struct vm_description vm;
    struct target target;
};

const struct subject *subject_init(struct subject_options chosen, vm_address thread);

/* Async-signal-safe. */
const struct stack *subject_walk(const struct registers *registers);

/* Sends the stack just walked through the ring, behind `step`. Async-signal-safe. */
void subject_send(const struct step *step);

/* Takes the next step from the ring, with its answer. Calls malloc. */
bool subject_receive(struct step *out);

struct trace;
void trace_list(struct trace *trace);
