#include "symbolize/heap/attribution.h"

#include "inspect/luajit/table.h"
#include "symbolize/heap/reference_steps.h"
#include "symbolize/heap/table_resize.h"

enum {
    MAX_SORTED_NODES = 4096,
    PROGRESS_INTERVAL = 1 << 16
};

struct waiting_path {
    vm_address object;
    uint32_t step;
    bool is_variable;
};

struct sorted_reference {
    struct reference reference;
    char key[48];
};

/* A breadth-first search with priorities: it follows less urgent references only when no others are left. */
struct search {
    struct heap_census *census;
    struct vm_heap *heap;
    struct path_tree *tree;
    struct step_namer namer;
    struct holder holder;
    ARRAY(vm_address) level, next_level;
    ARRAY(struct waiting_path) waiting[URGENCY_AT_ONCE];
    ARRAY(struct sorted_reference) sorted;
    struct heap_amounts reached;
    uint64_t reached_bytes;
};

static void count_object(struct search *search, vm_address object, enum object_type type, uint32_t step)
{
    struct object_blocks blocks = vm_heap_blocks(search->heap, object, type);
    uint64_t size = counted_size(search->census, &blocks);
    if (object == search->heap->resize.table)
        size +=
            (uint64_t)search->heap->resize.node_count * (uint32_t)search->heap->layout.vm->table.node_size;
    struct heap_amount *own = &search->tree->steps.items[step].own.of_type[type];
    own->bytes += size;
    own->objects++;
    search->reached.of_type[type].bytes += size;
    search->reached_bytes += size;
    if (++search->reached.of_type[type].objects % PROGRESS_INTERVAL == 0 && search->census->show_progress)
        search->census->show_progress("Following references",
                                      (double)search->reached_bytes / (double)search->census->counted_bytes);
}

static void reach(struct search *search, vm_address object, struct mark *mark, uint32_t step)
{
    enum object_type type = object_type_of(search->heap->reader, search->heap->layout.vm, object);
    /* An upvalue and its value share a step, as do a table and the names of its fields. */
    search->tree->steps.items[step].count += type != OBJECT_UPVALUE && !mark->is_name;
    uint32_t own_step = type == OBJECT_FUNCTION ? step_of_function(&search->namer, step, object) : step;
    search->tree->steps.items[own_step].count += own_step != step;
    mark->step = own_step % (1U << MARK_STEP_BITS);
    count_object(search, object, type, own_step);
    if (type != OBJECT_STRING && type != OBJECT_CDATA)
        *ARRAY_PUSH(search->next_level) = object;
}

/* Whether the reference would keep the object alive if its first path were cut. One from a
 * descendant would not. */
static bool is_other_holder(struct search *search, const struct reference *reference, const struct mark *mark)
{
    bool is_variable = reference->kind == REFERENCE_ELEMENT || reference->kind == REFERENCE_KEY ||
                       reference->kind == REFERENCE_CONTENT || reference->kind == REFERENCE_SLOT ||
                       (reference->kind == REFERENCE_UPVALUE && reference->type != OBJECT_UPVALUE);
    if (!is_variable || reference->is_open_upvalue || mark->is_name)
        return false;
    const struct step *first = &search->tree->steps.items[mark->step];
    /* A function's own step follows the one that holds it. */
    uint32_t held_at = first->name.kind == STEP_FUNCTION ? first->parent : mark->step;
    if (reference->kind == REFERENCE_SLOT)
        return urgency_of_reference(&search->namer, &search->holder, reference) == URGENCY_LOCAL;
    return search->holder.step != search->tree->steps.items[held_at].parent
               ? !path_tree_passes(search->tree, search->holder.step, held_at)
               : step_of_reference(&search->namer, &search->holder, reference) != held_at;
}

static void note_other_holder(struct search *search, struct mark *mark, uint32_t other)
{
    struct step *step = &search->tree->steps.items[mark->step];
    mark->is_shared = true;
    step->shared_count++;
    /* The Boyer-Moore majority vote. */
    if (!step->other_holder_lead)
        step->other_holder = other;
    step->other_holder_lead += step->other_holder == other ? 1 : (uint64_t)-1;
}

static void follow(void *context, const struct reference *reference)
{
    struct search *search = context;
    struct mark *mark = mark_of(&search->census->marks, reference->object);
    if (!mark)
        return;
    if (mark->step) {
        if (!mark->is_shared && is_other_holder(search, reference, mark)) {
            uint32_t other = step_of_reference(&search->namer, &search->holder, reference);
            if (other != mark->step)
                note_other_holder(search, mark, other);
        }
        return;
    }
    enum urgency urgency = urgency_of_reference(&search->namer, &search->holder, reference);
    /* Queue a variable even if a better path exists, so that it is noted as another holder. */
    bool is_variable = urgency >= URGENCY_LOCAL && !reference->is_open_upvalue;
    if (urgency <= mark->urgency && !is_variable)
        return;
    uint32_t step = step_of_reference(&search->namer, &search->holder, reference);
    if (urgency == URGENCY_AT_ONCE) {
        reach(search, reference->object, mark, step);
        return;
    }
    if (urgency > mark->urgency)
        mark->urgency = urgency & 7;
    *ARRAY_PUSH(search->waiting[urgency]) = (struct waiting_path){reference->object, step, is_variable};
}

static void collect(void *context, const struct reference *reference)
{
    struct search *search = context;
    const struct vm_layout *vm = search->heap->layout.vm;
    vm_address key = reference->kind == REFERENCE_ELEMENT ? value_as(vm, reference->key, OBJECT_STRING) : 0;
    if (!key) {
        follow(search, reference);
        return;
    }
    struct sorted_reference *sorted = ARRAY_PUSH(search->sorted);
    sorted->reference = *reference;
    string_copy(search->heap->reader, vm, key, sorted->key, sizeof sorted->key);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(((const struct sorted_reference *)left)->key,
                  ((const struct sorted_reference *)right)->key);
}

/* When a module's functions share an upvalue, which one gets it must not depend on node order, which differs
 * between runs. So the first table of each step is traversed in key order. */
static void expand_table(struct search *search, vm_address table)
{
    struct step *step = &search->tree->steps.items[search->holder.step];
    bool is_sorted =
        !step->first_table &&
        table_parts_of(search->heap->reader, search->heap->layout.vm, table).node_count <= MAX_SORTED_NODES;
    step->first_table = step->first_table ? step->first_table : table;
    search->holder.key_rule = key_rule_of_table(search->census, table, step->key_rule);
    uint64_t entries = visit_references(search->heap, table, OBJECT_TABLE,
                                        (struct reference_visitor){is_sorted ? collect : follow, search});
    step = &search->tree->steps.items[search->holder.step];
    step->entries += step->name.label == LABEL_VM ? 0 : entries;
    if (!search->sorted.count)
        return;
    qsort(search->sorted.items, search->sorted.count, sizeof *search->sorted.items, compare_keys);
    for (size_t i = 0; i < search->sorted.count; i++)
        follow(search, &search->sorted.items[i].reference);
    search->sorted.count = 0;
}

static void expand_levels(struct search *search)
{
    while (search->next_level.count) {
        __typeof__(search->level) spare = search->level;
        search->level = search->next_level;
        search->next_level = spare;
        search->next_level.count = 0;
        for (size_t i = 0; i < search->level.count; i++) {
            vm_address object = search->level.items[i];
            enum object_type type = object_type_of(search->heap->reader, search->heap->layout.vm, object);
            search->holder =
                (struct holder){object, mark_of(&search->census->marks, object)->step, KEYS_IN_CODE};
            if (type == OBJECT_TABLE)
                expand_table(search, object);
            else
                visit_references(search->heap, object, type, (struct reference_visitor){follow, search});
        }
    }
}

/* Follows the queued references of the highest urgency. Returns false if none is queued. */
static bool take_up_waiting(struct search *search)
{
    enum urgency urgency = URGENCY_AT_ONCE - 1;
    while (urgency && !search->waiting[urgency].count)
        urgency--;
    for (size_t i = 0; i < search->waiting[urgency].count; i++) {
        struct waiting_path path = search->waiting[urgency].items[i];
        struct mark *mark = mark_of(&search->census->marks, path.object);
        if (!mark->step)
            reach(search, path.object, mark, path.step);
        else if (path.is_variable && !mark->is_shared && !mark->is_name &&
                 !path_tree_passes(search->tree, mark->step, path.step))
            note_other_holder(search, mark, path.step);
    }
    search->waiting[urgency].count = 0;
    return urgency;
}

static void start_at_roots(struct search *search)
{
    struct vm_heap *heap = search->heap;
    struct heap_census *census = search->census;
    /* Modules come before globals, so that a table that is both gets the name that `require` uses. */
    vm_address modules = global_loaded_modules(heap->reader, heap->layout.vm, heap->global);
    struct mark *mark = mark_of(&census->marks, modules);
    if (mark)
        reach(search, modules, mark, search->namer.modules);
    visit_roots(heap, (struct reference_visitor){follow, search});
    for (size_t i = 0; i < census->fixed_strings.count; i++)
        follow(search,
               &(struct reference){REFERENCE_OF_VM, OBJECT_STRING, .object = census->fixed_strings.items[i]});
}

static void count_the_rest(struct search *search)
{
    static const char *const part_labels[VM_PART_COUNT] = {"[state]", "[string table]", "[buffer]",
                                                           "[C types]", "[compiler]"};
    struct path_tree *tree = search->tree;
    for (enum vm_part part = 0; part < VM_PART_COUNT; part++) {
        uint32_t step = path_tree_label(tree, path_tree_label(tree, 0, LABEL_VM), part_labels[part]);
        tree->steps.items[step].own.of_type[OBJECT_NIL].bytes += search->census->parts[part];
    }
    uint32_t garbage = path_tree_label(tree, 0, "[garbage]");
    for (enum object_type type = OBJECT_STRING; type <= OBJECT_USERDATA; type++) {
        struct heap_amount all = search->census->amounts.of_type[type],
                           reached = search->reached.of_type[type];
        if (all.bytes > reached.bytes && all.objects > reached.objects)
            tree->steps.items[garbage].own.of_type[type] =
                (struct heap_amount){all.bytes - reached.bytes, all.objects - reached.objects};
    }
}

void attribute_heap(struct heap_census *census, struct heap_prototypes *prototypes, struct path_tree *tree)
{
    struct search search = {.census = census, .heap = census->heap, .tree = tree};
    step_namer_init(&search.namer, census, tree, prototypes);
    find_table_resize(census);
    mark_names(census);
    start_at_roots(&search);
    do
        expand_levels(&search);
    while (take_up_waiting(&search));
    count_the_rest(&search);
    for (size_t i = 0; i < COUNT_OF(search.waiting); i++)
        free(search.waiting[i].items);
    free(search.level.items);
    free(search.next_level.items);
    free(search.sorted.items);
}
