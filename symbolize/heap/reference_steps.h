/* Says which step of a path a reference is, and how soon a traversal should follow it. */
#pragma once

#include "symbolize/heap/key_names.h"
#include "symbolize/heap/path_tree.h"
#include "symbolize/heap/prototypes.h"
#include "symbolize/heap/references.h"

/* An object is counted on the shortest of its most urgent paths. Names that a programmer chose have priority.
 * Unlike the stacks, they also stay the same from one heap snapshot to the next. */
enum urgency {
    URGENCY_NONE,
    URGENCY_VM,       /* the VM's own roots */
    URGENCY_CODE,     /* constants of prototypes and traces */
    URGENCY_HIDDEN,   /* metatables, environments, and unnamed stack slots */
    URGENCY_LOCAL,    /* local variables */
    URGENCY_REGISTRY, /* what C code holds */
    URGENCY_AT_ONCE   /* fields, elements and upvalues */
};

/* The object whose references are being followed. */
struct holder {
    vm_address object;
    uint32_t step;
    enum key_rule key_rule;
};

struct step_namer {
    struct heap_census *census;
    struct path_tree *tree;
    struct heap_prototypes *prototypes;
    uint32_t registry, modules; /* the steps of those two tables */
};

extern const char LABEL_VM[];

void step_namer_init(struct step_namer *namer, struct heap_census *census, struct path_tree *tree,
                     struct heap_prototypes *prototypes);

enum urgency urgency_of_reference(struct step_namer *namer, const struct holder *holder,
                                  const struct reference *reference);
uint32_t step_of_reference(struct step_namer *namer, const struct holder *holder,
                           const struct reference *reference);

/* The step below `from` for a Lua function, or `from` itself for another. */
uint32_t step_of_function(struct step_namer *namer, uint32_t from, vm_address function);
