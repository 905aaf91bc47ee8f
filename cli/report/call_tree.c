#include "cli/report/call_tree.h"

#include <inttypes.h>
#include <stdlib.h>

struct branch {
    uint32_t node, parent;
    uint64_t total;
};

/* Siblings together, the lightest first: a stack then hands out the heaviest first. */
static int compare_branches(const void *left_branch, const void *right_branch)
{
    const struct branch *left = left_branch;
    const struct branch *right = right_branch;
    if (left->parent != right->parent)
        return left->parent < right->parent ? -1 : 1;
    if (left->total != right->total)
        return left->total < right->total ? -1 : 1;
    return left->node > right->node ? -1 : 1;
}

node_list order_tree(const struct profile_node *nodes, const uint64_t *totals, size_t count, double least)
{
    struct branch *branches = allocate(count, sizeof *branches);
    size_t *first_child = allocate(count, sizeof *first_child);
    size_t branch_count = 0;
    for (uint32_t node = 1; node < count; node++) {
        if (totals[node] && (double)totals[node] >= least)
            branches[branch_count++] = (struct branch){node, nodes[node].parent, totals[node]};
    }
    qsort(branches, branch_count, sizeof *branches, compare_branches);
    for (size_t i = branch_count; i-- > 0;)
        first_child[branches[i].parent] = i;

    node_list order = {0};
    node_list pending = {0};
    for (*ARRAY_PUSH(pending) = (struct listed_node){0}; pending.count;) {
        struct listed_node next = pending.items[--pending.count];
        if (next.node)
            *ARRAY_PUSH(order) = next;
        for (size_t i = first_child[next.node]; i < branch_count && branches[i].parent == next.node; i++)
            *ARRAY_PUSH(pending) = (struct listed_node){branches[i].node, next.node ? next.depth + 1 : 0};
    }
    free(pending.items);
    free(first_child);
    free(branches);
    return order;
}

json_t *tree_rows(const struct profile *profile, const struct profile_node *nodes, const uint64_t *totals,
                  size_t count, double least)
{
    uint64_t *in_children = allocate(count, sizeof *in_children);
    for (size_t node = 1; node < count; node++)
        in_children[nodes[node].parent] += totals[node];
    node_list order = order_tree(nodes, totals, count, least);
    json_t *rows = json_array();
    for (size_t i = 0; i < order.count; i++) {
        uint32_t node = order.items[i].node;
        json_t *row = frame_row(profile, nodes[node].frame);
        row_set_count(row, "depth", order.items[i].depth);
        row_set_count(row, "self", totals[node] - in_children[node]);
        row_set_count(row, "total", totals[node]);
        json_array_append_new(rows, row);
    }
    free(order.items);
    free(in_children);
    return rows;
}

/* Past a third of the screen the indentation starts again, behind the depth as a number. */
void tree_name_cell(struct table *table, const struct report *report, const json_t *row)
{
    size_t levels = report->screen->width ? report->screen->width / 6 + 1 : 40;
    uint64_t depth = row_count(row, "depth");
    if (depth < levels)
        table_cell(table, STYLE_PLAIN, "%*s%s", 2 * (int)depth, "", row_text(row, "name"));
    else
        table_cell(table, STYLE_PLAIN, "%-4" PRIu64 "%*s%s", depth, 2 * (int)(depth % levels), "",
                   row_text(row, "name"));
}
