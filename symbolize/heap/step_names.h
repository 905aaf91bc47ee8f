/* Names a step of a path, and finds where its function, variable or field is defined. */
#pragma once

#include "symbolize/heap/heap_paths.h"
#include "symbolize/heap/path_tree.h"
#include "symbolize/heap/prototypes.h"

struct step_names {
    const struct path_tree *tree;
    struct heap_prototypes *prototypes;
    struct heap_sources *sources; /* or NULL */
};

/* Sets the name, and what it can of the place. `is_notable` allows a search of the source for that. */
void name_step(struct step_names *names, uint32_t step, bool is_notable, struct heap_path *out);
