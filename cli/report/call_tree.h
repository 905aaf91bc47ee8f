/* Lists a tree of frames, for --tree and --callers. */
#pragma once

#include "cli/report/view.h"

struct listed_node {
    uint32_t node, depth;
};

typedef ARRAY(struct listed_node) node_list;

/* The order of a walk that takes the heaviest child first. `totals` is by node. Node 0 is left out, and so is
 * what weighs nothing, or less than `least`. */
node_list order_tree(const struct profile_node *nodes, const uint64_t *totals, size_t count, double least);

/* Those nodes as rows, each with its "depth", "self" and "total". */
json_t *tree_rows(const struct profile *profile, const struct profile_node *nodes, const uint64_t *totals,
                  size_t count, double least);

/* A row's name, indented by its depth. */
void tree_name_cell(struct table *table, const struct report *report, const json_t *row);
