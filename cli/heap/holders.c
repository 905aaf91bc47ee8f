#include "cli/heap/holders.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A path with less than 1/LEAST_PART of the heap is counted in the holder above it. */
    LEAST_PART = 2000,
    /* A collection has at least this many elements. */
    LEAST_SPREAD = 4,
    /* A collection inside it is the holder instead if that has this many times as many. */
    DEEPER_SPREAD = 16
};

struct loading {
    struct holders *holders;
    const struct profile *profile;
    size_t side;
    uint32_t *paths;                 /* by node of the profile; 0 until it is needed */
    struct key_table paths_of_steps; /* by stack and VM */
};

/* A named function is the same one after its line has moved. */
static uint32_t path_of_node(struct loading *loading, uint32_t node)
{
    if (!node || loading->paths[node])
        return loading->paths[node];
    struct holders *holders = loading->holders;
    const struct profile_node *found = &loading->profile->nodes.items[node];
    const struct profile_frame *frame = &loading->profile->frames.items[found->frame];
    uint32_t parent = path_of_node(loading, found->parent);
    uint64_t key =
        key_of_text(*frame->name == '<' ? frame->label : frame->name, key_of_text(frame->file, parent));
    uint32_t *index = key_table_at(&holders->children, key);
    if (!*index) {
        *index = (uint32_t)holders->paths.count;
        ARRAY_PUSH(holders->paths)->parent = parent;
    }
    holders->paths.items[*index].frame = frame;
    return loading->paths[node] = *index;
}

static void add_sample(void *context, const struct profile_sample *sample)
{
    struct loading *loading = context;
    const struct profile *profile = loading->profile;
    const struct catalog *catalog = &profile->catalog;
    const struct profile_node *nodes = profile->nodes.items;
    /* The last frame is a type, but for the bytes that are in no object. */
    bool has_type = catalog->stacks.items[sample->record->stack].caller && nodes[sample->node].parent;
    uint32_t node = has_type ? nodes[sample->node].parent : sample->node;
    uint32_t path = path_of_node(loading, node);
    struct path_facts *facts = &loading->holders->paths.items[path].sides[loading->side];
    facts->own_bytes += sample->weight;
    facts->own_objects += sample->record->objects;
    for (capture_id stack = catalog->stacks.items[sample->record->stack].caller; stack && node;
         stack = catalog->stacks.items[stack].caller) {
        capture_id function = catalog->locations.items[catalog->stacks.items[stack].location].function;
        if (profile_frame_of(profile, function) != nodes[node].frame)
            continue;
        *key_table_at(&loading->paths_of_steps, key_of_pair(stack, sample->record->vm)) =
            loading->paths[node];
        node = nodes[node].parent;
    }
}

static void load_side(struct holders *holders, struct profile *profile, size_t side)
{
    struct loading loading = {holders, profile, side, allocate(profile->nodes.count, sizeof(uint32_t)), {0}};
    holders->profiles[side] = profile;
    profile_each_sample(profile, add_sample, &loading);
    for (size_t i = 0; i < profile->catalog.heap_steps.count; i++) {
        const struct capture_heap_step *step = &profile->catalog.heap_steps.items[i];
        uint32_t index = key_table_get(&loading.paths_of_steps, key_of_pair(step->stack, step->vm));
        if (!index)
            continue;
        struct holder_path *path = &holders->paths.items[index];
        struct path_facts *facts = &path->sides[side];
        facts->count += step->count;
        facts->entries += step->entries;
        facts->shared_count += step->shared_count;
        facts->other_holder = step->other_holder ? step->other_holder : facts->other_holder;
        if (*step->file) {
            path->file = step->file;
            path->line = step->line;
        }
    }
    key_table_deinit(&loading.paths_of_steps);
    free(loading.paths);
}

static void weigh(struct holders *holders, size_t side)
{
    struct holder_path *paths = holders->paths.items;
    for (size_t i = holders->paths.count - 1; i > 0; i--) {
        struct path_facts *facts = &paths[i].sides[side], *parent = &paths[paths[i].parent].sides[side];
        facts->total_bytes += facts->own_bytes;
        parent->total_bytes += facts->total_bytes;
        if (!parent->heaviest || facts->total_bytes > paths[parent->heaviest].sides[side].total_bytes)
            parent->heaviest = (uint32_t)i;
        if (parent->count && facts->count / LEAST_SPREAD >= parent->count) {
            parent->spread_bytes += facts->total_bytes;
            parent->spread_count = facts->count > parent->spread_count ? facts->count : parent->spread_count;
        }
    }
}

/* How many elements each object at the path has, if they are most of its bytes; else 0. */
static uint64_t spread_of(const struct path_facts *facts)
{
    bool is_most = facts->spread_bytes + facts->own_bytes >= facts->total_bytes / 2;
    return facts->count && is_most ? holder_entries(facts) / facts->count : 0;
}

uint64_t holder_entries(const struct path_facts *facts)
{
    return facts->spread_count > facts->entries ? facts->spread_count : facts->entries;
}

/* Prefer the inner collection if it is far larger: a cache of a million entries, not the list of ten plugins
 * above it. */
static bool is_collection(const struct holders *holders, uint32_t index, size_t side)
{
    const struct holder_path *paths = holders->paths.items;
    const struct path_facts *facts = &paths[index].sides[side];
    uint64_t spread = spread_of(facts);
    if (!facts->spread_count || spread < LEAST_SPREAD)
        return false;
    for (uint32_t at = facts->heaviest; at && paths[at].sides[side].total_bytes > facts->total_bytes / 2;
         at = paths[at].sides[side].heaviest)
        if (spread_of(&paths[at].sides[side]) / DEEPER_SPREAD > spread)
            return false;
    return true;
}

static bool is_root(const struct holder_path *paths, uint32_t index)
{
    return !paths[index].parent || paths[paths[index].parent].frame->is_split;
}

/* A field or a variable. What C code holds in the registry has no name, but is still better than the root. */
static bool can_be_blamed(const struct holder_path *paths, uint32_t index)
{
    const struct profile_frame *frame = paths[index].frame;
    return (frame->kind == CAPTURE_FUNCTION_MARKER && *frame->label != '[') ||
           strcmp(frame->label, "[temporary]") == 0 || strcmp(frame->label, "[string table]") == 0 ||
           (strcmp(frame->label, "[*]") == 0 && is_root(paths, paths[index].parent));
}

static void choose(struct holders *holders, size_t side)
{
    struct holder_path *paths = holders->paths.items;
    size_t count = holders->paths.count;
    uint64_t least = paths[0].sides[side].total_bytes / LEAST_PART + 1;
    enum {
        OPEN,
        COLLECTION,
        INSIDE
    } *states = allocate(count, sizeof *states);
    uint64_t *unclaimed = allocate(count, sizeof *unclaimed);
    for (uint32_t i = 1; i < count; i++) {
        if (states[paths[i].parent] != OPEN)
            states[i] = INSIDE;
        else if (!is_root(paths, i) && strcmp(paths[i].frame->label, "_LOADED") != 0 &&
                 is_collection(holders, i, side))
            states[i] = COLLECTION;
    }
    for (uint32_t i = (uint32_t)count - 1; i > 0; i--) {
        unclaimed[i] += paths[i].sides[side].own_bytes;
        bool is_apt = states[i] == COLLECTION || (states[i] == OPEN && can_be_blamed(paths, i));
        if (is_root(paths, i) || (is_apt && unclaimed[i] >= least))
            paths[i].is_holder = true;
        else
            unclaimed[paths[i].parent] += unclaimed[i];
    }
    free(unclaimed);
    free(states);
}

static void divide(struct holders *holders)
{
    struct holder_path *paths = holders->paths.items;
    for (size_t i = holders->paths.count - 1; i > 0; i--) {
        struct holder_path *parent = &paths[paths[i].parent];
        parent->has_holder_below |= paths[i].is_holder || paths[i].has_holder_below;
        for (size_t side = 0; side < HOLDER_SIDES; side++) {
            struct path_facts *facts = &paths[i].sides[side];
            facts->bytes += facts->own_bytes;
            facts->objects += facts->own_objects;
            parent->sides[side].bytes += paths[i].is_holder ? 0 : facts->bytes;
            parent->sides[side].objects += paths[i].is_holder ? 0 : facts->objects;
        }
    }
}

/* What is a collection in one capture may still be a few single fields in the other. The later one decides,
 * and the earlier one adds only what has gone since. */
static void keep_only_those_gone(struct holders *holders, const bool *was_chosen)
{
    struct holder_path *paths = holders->paths.items;
    for (uint32_t i = 1; i < holders->paths.count; i++)
        if (!was_chosen[i] && !is_root(paths, i) &&
            paths[i].sides[1].total_bytes > paths[i].sides[0].total_bytes / 2)
            paths[i].is_holder = false;
}

void holders_find(struct holders *holders, struct profile *first, struct profile *second)
{
    ARRAY_PUSH(holders->paths)->frame = &first->frames.items[0];
    load_side(holders, first, 0);
    if (second)
        load_side(holders, second, 1);
    weigh(holders, 0);
    if (second) {
        weigh(holders, 1);
        choose(holders, 1);
    }
    bool *was_chosen = allocate(holders->paths.count, sizeof *was_chosen);
    for (size_t i = 0; i < holders->paths.count; i++)
        was_chosen[i] = holders->paths.items[i].is_holder;
    choose(holders, 0);
    keep_only_those_gone(holders, was_chosen);
    free(was_chosen);
    divide(holders);
}

void holders_deinit(struct holders *holders)
{
    key_table_deinit(&holders->children);
    free(holders->paths.items);
}
