/* Counts each object of a heap once: on a path from a root, or as garbage. */
#pragma once

#include "symbolize/heap/path_tree.h"
#include "symbolize/heap/prototypes.h"

/* Fills an empty tree, after heap_census_take. */
void attribute_heap(struct heap_census *census, struct heap_prototypes *prototypes, struct path_tree *tree);
