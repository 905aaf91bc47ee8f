#include "symbolize/heap/path_tree.h"

#include <uthash.h>

#include "base/hash.h"

enum {
    MAX_STEPS = 200000,
    MAX_CHILDREN = 4096,
    MAX_DEPTH = 64
};

const char LABEL_OTHERS[] = "[others]";

struct link_key {
    uint64_t key;
    uint32_t from, kind;
};

struct step_link {
    struct link_key key;
    uint32_t to;
    UT_hash_handle hh;
};

void path_tree_init(struct path_tree *tree)
{
    *tree = (struct path_tree){0};
    ARRAY_PUSH(tree->steps)->name.label = "";
}

void path_tree_deinit(struct path_tree *tree)
{
    struct step_link *link = tree->links;
    HASH_CLEAR(hh, tree->links);
    while (link) {
        struct step_link *next = link->hh.next;
        free(link);
        link = next;
    }
    free(tree->steps.items);
}

static bool is_same(const struct step_name *a, const struct step_name *b)
{
    return a->kind == b->kind && a->key == b->key;
}

/* The earlier step that `name` after `from` repeats, or 0. One equal step proves little, because `[*]` and
 * `data` occur all over a path. So a repetition is `next` directly after `next`, the same pair of steps
 * again, or a field's third occurrence. */
static uint32_t find_repetition(const struct path_tree *tree, uint32_t from, const struct step_name *name)
{
    const struct step *steps = tree->steps.items;
    uint32_t nearest = 0;
    for (uint32_t at = from; at; at = steps[at].parent) {
        if (!is_same(&steps[at].name, name))
            continue;
        if (is_same(&steps[steps[at].parent].name, &steps[from].name) ||
            (name->kind == STEP_FIELD && at == from))
            return at;
        if (nearest && name->kind == STEP_FIELD)
            return nearest;
        nearest = at;
    }
    return 0;
}

static uint32_t add_step(struct path_tree *tree, uint32_t from, const struct step_name *name)
{
    uint32_t depth = tree->steps.items[from].depth + 1;
    tree->steps.items[from].child_count++;
    *ARRAY_PUSH(tree->steps) = (struct step){.name = *name, .parent = from, .depth = depth};
    return (uint32_t)tree->steps.count - 1;
}

uint32_t path_tree_step(struct path_tree *tree, uint32_t from, const struct step_name *name)
{
    const struct step *parent = &tree->steps.items[from];
    if (parent->name.label == LABEL_OTHERS)
        return from;
    struct link_key key = {name->key, from, name->kind};
    unsigned hash =
        (unsigned)((key.key + ((uint64_t)from << 3 | key.kind) * 0x2545f491) * GOLDEN_MULTIPLIER >> 32);
    struct step_link *link;
    HASH_FIND_BYHASHVALUE(hh, tree->links, &key, sizeof key, hash, link);
    if (link)
        return link->to;
    bool is_full = parent->depth >= MAX_DEPTH || HASH_COUNT(tree->links) >= MAX_STEPS ||
                   (parent->child_count >= MAX_CHILDREN && name->kind != STEP_LABEL);
    if (is_full && from && name->label != LABEL_OTHERS)
        return path_tree_label(tree, from, LABEL_OTHERS);
    uint32_t repeated = find_repetition(tree, from, name);
    link = allocate(1, sizeof *link);
    link->key = key;
    link->to = repeated ? repeated : add_step(tree, from, name);
    HASH_ADD_BYHASHVALUE(hh, tree->links, key, sizeof key, hash, link);
    return link->to;
}

bool path_tree_passes(const struct path_tree *tree, uint32_t step, uint32_t ancestor)
{
    while (step > ancestor)
        step = tree->steps.items[step].parent;
    return step == ancestor;
}
