/* Who calls a function, as a tree that leads up to the roots, and what the function calls. */
#include "cli/profile/lookup.h"
#include "cli/report/call_tree.h"
#include "cli/terminal/message.h"

#include <stdlib.h>

/* One upside-down tree for all the functions that were asked for: they are the children of its root. */
struct caller_tree {
    ARRAY(struct profile_node) nodes;
    ARRAY(uint64_t) totals;
    struct key_table children;
};

struct call {
    uint32_t caller, callee;
    uint64_t weight;
};

struct call_tally {
    struct caller_tree tree;
    ARRAY(struct call) calls;
    struct key_table call_index;
    size_t *last_counted; /* by frame: the number of a stack */
};

static uint32_t add_weight(struct caller_tree *tree, uint32_t parent, uint32_t frame, uint64_t weight)
{
    struct profile_node *node = KEYED_ITEM(&tree->children, tree->nodes, key_of_pair(parent, frame));
    *node = (struct profile_node){.parent = parent, .frame = frame};
    if (tree->totals.count < tree->nodes.count)
        *ARRAY_PUSH(tree->totals) = 0;
    uint32_t index = (uint32_t)(node - tree->nodes.items);
    tree->totals.items[index] += weight;
    return index;
}

/* Recursion counts once: from a function's innermost call, and with its calls of itself left out. */
static void add_stack(struct call_tally *tally, const struct profile *profile, const bool *wanted,
                      size_t number)
{
    const struct profile_stack *stack = &profile->stacks.items[number - 1];
    const struct profile_node *nodes = profile->nodes.items;
    for (uint32_t node = stack->node, callee = 0; node;
         callee = nodes[node].frame, node = nodes[node].parent) {
        uint32_t frame = nodes[node].frame;
        if (!wanted[frame] || tally->last_counted[frame] == number)
            continue;
        tally->last_counted[frame] = number;
        if (callee) {
            struct call *call = KEYED_ITEM(&tally->call_index, tally->calls, key_of_pair(frame, callee));
            *call = (struct call){frame, callee, call->weight + stack->weight};
        }
        for (uint32_t caller = node, branch = 0; caller; caller = nodes[caller].parent) {
            if (!branch || nodes[caller].frame != tally->tree.nodes.items[branch].frame)
                branch = add_weight(&tally->tree, branch, nodes[caller].frame, stack->weight);
        }
    }
}

static json_t *callee_rows(const struct call_tally *tally, const struct profile *profile, uint32_t frame)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < tally->calls.count; i++) {
        if (tally->calls.items[i].caller != frame)
            continue;
        json_t *row = frame_row(profile, tally->calls.items[i].callee);
        row_set_count(row, "total", tally->calls.items[i].weight);
        json_array_append_new(rows, row);
    }
    sort_rows(rows, "total", NULL);
    return rows;
}

static json_t *caller_rows(const struct caller_tree *tree, const struct report *report, uint32_t function)
{
    /* Only the branch of this function keeps its weights, and it moves up to the root. */
    struct profile_node *nodes = copy_bytes(tree->nodes.items, tree->nodes.count * sizeof *nodes);
    uint64_t *totals = allocate(tree->nodes.count, sizeof *totals);
    for (size_t node = function + 1; node < tree->nodes.count; node++) {
        if (nodes[node].parent == function || totals[nodes[node].parent])
            totals[node] = tree->totals.items[node];
        if (nodes[node].parent == function)
            nodes[node].parent = 0;
    }
    json_t *rows = tree_rows(report->profile, nodes, totals, tree->nodes.count,
                             (double)tree->totals.items[function] * report->least_percent / 100);
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row)
        json_object_del(row, "self");
    free(totals);
    free(nodes);
    return rows;
}

static json_t *wanted_rows(const struct report *report, const struct function_weights *weights,
                           const bool *wanted)
{
    const struct profile *profile = report->profile;
    struct call_tally tally = {.last_counted = allocate(profile->frames.count, sizeof *tally.last_counted)};
    add_weight(&tally.tree, 0, 0, 0);
    for (size_t number = 1; number <= profile->stacks.count; number++)
        add_stack(&tally, profile, wanted, number);
    json_t *rows = json_array();
    for (uint32_t node = 1; node < tally.tree.nodes.count; node++) {
        uint32_t frame = tally.tree.nodes.items[node].frame;
        if (tally.tree.nodes.items[node].parent)
            continue;
        json_t *row = frame_row(profile, frame);
        row_set_count(row, "self", weights[frame].self);
        row_set_count(row, "total", weights[frame].total);
        json_object_set_new(row, "callers", caller_rows(&tally.tree, report, node));
        json_object_set_new(row, "callees", callee_rows(&tally, profile, frame));
        json_array_append_new(rows, row);
    }
    sort_rows(rows, "total", NULL);
    free(tally.tree.nodes.items);
    free(tally.tree.totals.items);
    key_table_deinit(&tally.tree.children);
    free(tally.calls.items);
    key_table_deinit(&tally.call_index);
    free(tally.last_counted);
    return rows;
}

/* Returns false, having printed the error, if the name fits too many functions to be meant. */
static bool few_enough(const struct report *report, const bool *wanted)
{
    const size_t most = 50;
    size_t count = 0;
    for (size_t frame = 0; frame < report->profile->frames.count; frame++)
        count += wanted[frame];
    if (count > most)
        print_error("'%s' fits %zu functions: give a whole name or a place, as 'ljprof report --functions' "
                    "shows them",
                    report->value, count);
    return count <= most;
}

static json_t *compute(const struct report *report)
{
    struct function_weights *weights = weigh_functions(report->profile);
    bool *wanted = find_frames(report->profile, weights, report->value);
    json_t *rows = wanted && few_enough(report, wanted) ? wanted_rows(report, weights, wanted) : NULL;
    free(wanted);
    free(weights);
    return rows;
}

static void print_calls(const struct report *report, const char *title, const json_t *rows)
{
    struct table table = {0};
    table_columns(&table, ">Share");
    table_columns(&table, amount_title(report));
    table_columns(&table, title);
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, report, row_count(row, "total"));
        amount_cell(&table, report, row_count(row, "total"));
        tree_name_cell(&table, report, row);
    }
    fputs(json_array_size(rows) ? "\n" : "", report->screen->out);
    report_finish_table(report, &table, rows);
}

static void print(const struct report *report, const json_t *rows)
{
    uint64_t whole = report->profile->totals.weight;
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        fputs(i ? "\n" : "", report->screen->out);
        screen_paragraph(report->screen, STYLE_BOLD, 2, "%s: %s in total, %s in itself",
                         row_text(row, "name"), format_percent(row_count(row, "total"), whole).text,
                         format_percent(row_count(row, "self"), whole).text);
        print_calls(report, "Called by", json_object_get(row, "callers"));
        print_calls(report, "Calls", json_object_get(row, "callees"));
    }
}

const struct report_view callers_view = {compute, print};
