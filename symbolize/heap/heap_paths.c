#include "symbolize/heap/heap_paths.h"

#include "symbolize/heap/attribution.h"
#include "symbolize/heap/step_names.h"

enum {
    /* A path with less than 1/SMALL_PART of the heap, or less than SMALL_BYTES, is merged into
     * its parent's "[others]". */
    SMALL_PART = 20000,
    SMALL_BYTES = 1024,
    /* The source is searched for a definition only for paths with at least 1/NOTABLE_PART of the heap. */
    NOTABLE_PART = 2000
};

struct pruning {
    struct heap_paths *out;
    const struct path_tree *tree;
    struct step_names names;
    uint64_t *totals;
    uint32_t *paths;  /* by step: the path that it is, or that it went into */
    uint32_t *others; /* by step: its "[others]", or 0 */
};

static uint64_t bytes_in(const struct heap_amounts *amounts)
{
    uint64_t bytes = 0;
    for (size_t type = 0; type < COUNT_OF(amounts->of_type); type++)
        bytes += amounts->of_type[type].bytes;
    return bytes;
}

static uint64_t *total_bytes(const struct path_tree *tree)
{
    uint64_t *totals = allocate(tree->steps.count, sizeof *totals);
    for (size_t i = tree->steps.count - 1; i > 0; i--) {
        totals[i] += bytes_in(&tree->steps.items[i].own);
        totals[tree->steps.items[i].parent] += totals[i];
    }
    return totals;
}

static uint32_t add_path(struct heap_paths *out, struct heap_path path)
{
    *ARRAY_PUSH(out->paths) = path;
    return (uint32_t)out->paths.count - 1;
}

static uint32_t others_of(struct pruning *pruning, uint32_t step)
{
    if (!pruning->others[step])
        pruning->others[step] = add_path(pruning->out, (struct heap_path){.parent = pruning->paths[step],
                                                                          .name = copy_text(LABEL_OTHERS)});
    return pruning->others[step];
}

/* The function name `M.add` makes the field `add` before it redundant. */
static bool repeats_field(const struct pruning *pruning, const struct step *step,
                          const struct heap_path *function)
{
    const struct step *field = &pruning->tree->steps.items[step->parent];
    if (!function->is_function || field->name.kind != STEP_FIELD || field->count != 1 ||
        field->child_count != 1)
        return false;
    const char *key = pruning->out->paths.items[function->parent].name;
    size_t length = strlen(function->name), key_length = strlen(key);
    return length >= key_length && strcmp(function->name + length - key_length, key) == 0 &&
           (length == key_length || strchr(".:", function->name[length - key_length - 1]));
}

static uint32_t keep_step(struct pruning *pruning, uint32_t index)
{
    const struct step *step = &pruning->tree->steps.items[index];
    struct heap_path path = {.parent = pruning->paths[step->parent]};
    name_step(&pruning->names, index, pruning->totals[index] >= pruning->totals[0] / NOTABLE_PART, &path);
    if (repeats_field(pruning, step, &path)) {
        struct heap_path *field = &pruning->out->paths.items[path.parent];
        free(field->name);
        free(field->file);
        path.parent = field->parent;
        path.own = field->own;
        *field = path;
        return pruning->paths[step->parent];
    }
    return add_path(pruning->out, path);
}

static void add_amounts(struct heap_amounts *sum, const struct heap_amounts *more)
{
    for (size_t type = 0; type < COUNT_OF(sum->of_type); type++) {
        sum->of_type[type].bytes += more->of_type[type].bytes;
        sum->of_type[type].objects += more->of_type[type].objects;
    }
}

/* A path that is another's second holder stays, however small, so that a report can name it. */
static bool *choose_steps(const struct pruning *pruning)
{
    const struct step *steps = pruning->tree->steps.items;
    const uint64_t *totals = pruning->totals;
    uint64_t least = totals[0] / SMALL_PART > SMALL_BYTES ? totals[0] / SMALL_PART : SMALL_BYTES;
    bool *is_kept = allocate(pruning->tree->steps.count, sizeof *is_kept);
    for (size_t i = 1; i < pruning->tree->steps.count; i++) {
        /* An only child takes no more lines than "[others]" would. */
        bool is_only = is_kept[steps[i].parent] && totals[steps[i].parent] >= least &&
                       steps[steps[i].parent].child_count == 1;
        is_kept[i] |= totals[i] >= least || (totals[i] && (!steps[i].parent || is_only));
        if (totals[i] >= least && totals[i] >= totals[0] / NOTABLE_PART)
            for (uint32_t at = steps[i].other_holder; at; at = steps[at].parent)
                is_kept[at] = true;
    }
    return is_kept;
}

static void prune(struct pruning *pruning)
{
    const struct step *steps = pruning->tree->steps.items;
    size_t count = pruning->tree->steps.count;
    bool *is_kept = choose_steps(pruning);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = steps[i].parent;
        if (!is_kept[i] && !pruning->totals[i])
            continue;
        if (is_kept[i])
            pruning->paths[i] =
                steps[i].name.label == LABEL_OTHERS ? others_of(pruning, parent) : keep_step(pruning, i);
        else
            pruning->paths[i] = is_kept[parent] ? others_of(pruning, parent) : pruning->paths[parent];
        add_amounts(&pruning->out->paths.items[pruning->paths[i]].own, &steps[i].own);
    }
    for (uint32_t i = 1; i < count; i++) {
        if (!is_kept[i])
            continue;
        struct heap_path *path = &pruning->out->paths.items[pruning->paths[i]];
        path->count = steps[i].count;
        path->entries = steps[i].entries;
        path->shared_count = steps[i].shared_count;
        path->other_holder = is_kept[steps[i].other_holder] ? pruning->paths[steps[i].other_holder] : 0;
    }
    free(is_kept);
}

void heap_paths_find(struct heap_paths *out, struct vm_heap *heap, const struct vm_description *description,
                     struct heap_sources *sources,
                     void (*show_progress)(const char *activity, double fraction))
{
    struct heap_census *census = allocate(1, sizeof *census);
    struct heap_prototypes prototypes;
    struct path_tree tree;
    census->heap = heap;
    census->show_progress = show_progress;
    heap_prototypes_init(&prototypes, heap, description);
    path_tree_init(&tree);
    heap_census_take(census);
    attribute_heap(census, &prototypes, &tree);

    struct pruning pruning = {.out = out,
                              .tree = &tree,
                              .names = {&tree, &prototypes, sources},
                              .totals = total_bytes(&tree),
                              .paths = allocate(tree.steps.count, sizeof *pruning.paths),
                              .others = allocate(tree.steps.count, sizeof *pruning.others)};
    *out = (struct heap_paths){.collector_bytes = census->collector_bytes,
                               .counted_bytes = pruning.totals[0],
                               .damage_count = heap->damage_count};
    add_path(out, (struct heap_path){.name = copy_text("")});
    prune(&pruning);

    free(pruning.totals);
    free(pruning.paths);
    free(pruning.others);
    path_tree_deinit(&tree);
    heap_prototypes_deinit(&prototypes);
    heap_census_deinit(census);
    free(census);
}

void heap_paths_deinit(struct heap_paths *paths)
{
    for (size_t i = 0; i < paths->paths.count; i++) {
        free(paths->paths.items[i].name);
        free(paths->paths.items[i].file);
    }
    free(paths->paths.items);
}

/* A VM that is parsing or compiling has buffers that only its C stack refers to. */
int64_t heap_paths_missed_bytes(const struct heap_paths *paths)
{
    enum {
        TOLERATED_PART = 200
    };
    uint64_t missed = paths->collector_bytes - paths->counted_bytes;
    uint64_t distance = paths->collector_bytes > paths->counted_bytes ? missed : -missed;
    return distance > paths->collector_bytes / TOLERATED_PART ? (int64_t)missed : 0;
}

void heap_sources_deinit(struct heap_sources *sources)
{
    source_cache_deinit(&sources->cache);
    directory_list_deinit(&sources->directories);
}
