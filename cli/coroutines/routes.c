#include "cli/coroutines/routes.h"

/* The number that `steps` has for a step. */
enum {
    IS_FOLLOWED = 1 << 0,
    IS_COLLECTION = 1 << 1,
    ONE_NAMED_KEY = 1 << 2 /* the higher bits count the keys of a family that are followed */
};

enum {
    /* A table with this many keys that lead to coroutines is treated as a dictionary, not a record. */
    KEYS_OF_DICTIONARY = 8,
    LONGEST_CYCLE = 8
};

bool routes_follow(const struct routes *routes, uint64_t step)
{
    return key_table_get(&routes->steps, step) & IS_FOLLOWED;
}

bool routes_is_collection(const struct routes *routes, uint64_t step)
{
    return key_table_get(&routes->steps, step) & IS_COLLECTION;
}

static bool mark(struct routes *routes, uint64_t step, uint32_t flag)
{
    uint32_t *flags = key_table_at(&routes->steps, step);
    bool is_new = !(*flags & flag);
    *flags |= flag;
    return is_new;
}

bool routes_add(struct routes *routes, const struct route_step *step)
{
    bool is_new = mark(routes, step->id, IS_FOLLOWED);
    bool is_dictionary =
        is_new && step->family &&
        (*key_table_at(&routes->steps, step->family) += ONE_NAMED_KEY) >= KEYS_OF_DICTIONARY * ONE_NAMED_KEY;
    if (is_dictionary)
        mark(routes, step->family, IS_FOLLOWED);
    if (is_dictionary || step->makes_collection)
        is_new |= mark(routes, step->holder, IS_COLLECTION);
    return is_new;
}

void routes_deinit(struct routes *routes)
{
    key_table_deinit(&routes->steps);
}

uint32_t trails_extend(struct trails *trails, uint32_t trail, const struct route_step *step)
{
    /* A linked list repeats its steps, and needs no longer trail for that. */
    for (uint32_t before = trail, i = 0; before && i < LONGEST_CYCLE; i++) {
        const struct trail *earlier = &trails->list.items[before - 1];
        if (earlier->step.id == step->id && earlier->step.holder == step->holder)
            return trail;
        before = earlier->before;
    }
    struct trail *longer = KEYED_ITEM(&trails->index, trails->list, step->id + step->holder * 3 + trail);
    *longer = (struct trail){*step, trail};
    return (uint32_t)(longer - trails->list.items) + 1;
}

bool routes_learn(struct routes *routes, const struct trails *trails, uint32_t trail)
{
    bool is_new = false;
    for (size_t left = trails->list.count; trail && left;
         trail = trails->list.items[trail - 1].before, left--)
        is_new |= routes_add(routes, &trails->list.items[trail - 1].step);
    return is_new;
}

void trails_clear(struct trails *trails)
{
    trails->list.count = 0;
    key_table_clear(&trails->index);
}

void trails_deinit(struct trails *trails)
{
    free(trails->list.items);
    key_table_deinit(&trails->index);
}
