/* The paths of references on which a heap's objects count, as a tree of steps. A path that would repeat
 * itself, as along a linked list, goes back to the step where it was before. */
#pragma once

#include "symbolize/heap/census.h"

enum step_kind {
    STEP_LABEL,    /* one of ljprof's own: "[registry]", "[*]" */
    STEP_FIELD,    /* `subject` is the key's string */
    STEP_FUNCTION, /* `subject` is the prototype */
    STEP_UPVALUE,  /* `subject` is the prototype, or 0 for a C function; with an `index` */
    STEP_LOCAL     /* `subject` is the prototype; with the stack slot's `index` and a `position` */
};

struct step_name {
    enum step_kind kind;
    uint64_t key; /* equal for steps of one kind that are the same */
    const char *label;
    vm_address subject;
    uint32_t index, position;
};

struct step {
    struct step_name name;
    uint32_t parent, depth, child_count;
    uint8_t key_rule; /* enum key_rule, for the tables here */
    vm_address first_table;
    struct heap_amounts own;    /* the objects that count here */
    uint64_t count;             /* the references that were followed through this step */
    uint64_t entries;           /* of the tables here */
    uint64_t shared_count;      /* the objects here that something else holds too */
    uint32_t other_holder;      /* the step that most of those have as well */
    uint64_t other_holder_lead; /* its lead in that vote */
};

/* Step 0 is the parent of the roots. A parent comes before its children. */
struct path_tree {
    ARRAY(struct step) steps;
    struct step_link *links;
};

void path_tree_init(struct path_tree *tree);
void path_tree_deinit(struct path_tree *tree);

/* The step that follows `from`. Past a limit on their number, steps share one named "[others]". */
uint32_t path_tree_step(struct path_tree *tree, uint32_t from, const struct step_name *name);

/* The same for a label whose string has a constant address. */
static inline uint32_t path_tree_label(struct path_tree *tree, uint32_t from, const char *label)
{
    return path_tree_step(tree, from, &(struct step_name){STEP_LABEL, (uintptr_t)label, .label = label});
}

/* Whether the path to `step` goes through `ancestor`, or ends there. */
bool path_tree_passes(const struct path_tree *tree, uint32_t step, uint32_t ancestor);

extern const char LABEL_OTHERS[];
