#include "symbolize/lua/heap_names.h"

#include <stdio.h>
#include <uthash.h>

#include "symbolize/lua/heap.h"

enum {
    MAX_STEPS = 150000,
    MAX_VISITS = 16384,
    MAX_NODES = 4096, /* of one table: a larger one holds data */
    MAX_ITEMS = 64,
    MAX_DEPTH = 8,
    BORROWED_COST = 1 << 20,
    C_FUNCTION_ID = 1
};

/* A table or a closure. The order of the hash table is the queue. */
struct visit {
    vm_address object;
    enum heap_type type;
    uint32_t depth;
    struct name name;
    UT_hash_handle hh;
};

struct target_entry {
    struct heap_target *target;
    struct target_entry *next; /* with the same address */
    UT_hash_handle hh;
};

struct walk {
    struct heap heap;
    struct visit *visits;
    struct target_entry *targets;
    uint32_t steps;
};

static void enqueue(struct walk *walk, struct heap_value value, const struct name *name, uint32_t depth)
{
    struct visit *visit;
    HASH_FIND(hh, walk->visits, &value.object, sizeof value.object, visit);
    if (visit || !value.object || depth > MAX_DEPTH || HASH_COUNT(walk->visits) == MAX_VISITS)
        return;
    visit = allocate(1, sizeof *visit);
    *visit = (struct visit){.object = value.object, .type = value.type, .depth = depth, .name = *name};
    HASH_ADD(hh, walk->visits, object, sizeof visit->object, visit);
}

/* Whether the name's first word is in the chunk's name, as `json.parse` is with "lib/json.lua". */
static bool is_at_home(const struct name *name, const struct prototype *prototype)
{
    size_t size = strcspn(name->text, ".[");
    return name->text[size] && memmem(prototype->chunk_name, prototype->chunk_name_size, name->text, size);
}

static bool is_still(struct heap *heap, const struct prototype *prototype)
{
    struct prototype_shape shape = heap_shape(heap, prototype->shape.address);
    struct name chunk = heap_string(heap, heap_ref(heap, shape.address, heap->layout->prototype.chunk_name));
    return prototype_shapes_match(&shape, &prototype->shape) &&
           !strncmp(chunk.text, prototype->chunk_name, NAME_CAPACITY - 1);
}

static struct target_entry *target_of(struct walk *walk, vm_address closure)
{
    struct heap *heap = &walk->heap;
    bool is_c = heap_u8(heap, closure, heap->layout->function.builtin_id) == C_FUNCTION_ID;
    vm_address address =
        is_c ? read_unsigned(heap->memory, member(closure, heap->layout->function.c_function), 8)
             : heap_prototype(heap, closure);
    struct target_entry *entry;
    HASH_FIND(hh, walk->targets, &address, sizeof address, entry);
    return entry && is_c == !entry->target->prototype ? entry : NULL;
}

/* A function may be kept in many places. The order of a table differs between runs, so it never decides. */
static bool is_better_name(const struct heap_target *target, const struct name *name, uint32_t cost)
{
    return !*target->name.text || cost < target->cost ||
           (cost == target->cost && strcmp(name->text, target->name.text) < 0);
}

/* Another closure of the same C function lends its name, unless closures turn out to differ in what they do,
 * as cjson.safe's encode and decode do. */
static void offer_c_name(struct heap_target *target, vm_address closure, bool has_upvalues,
                         const struct name *name, uint32_t cost)
{
    bool is_borrowed = has_upvalues && (uint32_t)closure != target->closure;
    if (is_borrowed && *target->name.text && target->cost >= BORROWED_COST)
        target->is_ambiguous |= strcmp(name_last_part(name), name_last_part(&target->name)) != 0;
    cost += is_borrowed ? BORROWED_COST : 0;
    if (is_better_name(target, name, cost)) {
        target->name = *name;
        target->cost = cost;
    }
}

static void offer_name(struct walk *walk, vm_address closure, const struct name *name, uint32_t depth)
{
    struct heap *heap = &walk->heap;
    for (struct target_entry *entry = target_of(walk, closure); entry && *name->text; entry = entry->next) {
        struct heap_target *target = entry->target;
        uint32_t cost = depth * NAME_CAPACITY + (uint32_t)strlen(name->text);
        if (!target->prototype) {
            offer_c_name(target, closure, heap_u8(heap, closure, heap->layout->function.upvalue_count), name,
                         cost);
            continue;
        }
        cost += is_at_home(name, target->prototype) ? 0 : 2 * NAME_CAPACITY;
        if (is_better_name(target, name, cost) && is_still(heap, target->prototype)) {
            target->name = *name;
            target->cost = cost;
        }
    }
}

/* A module may be a global too, and `vim` says more than `vim._editor`. */
static void shorten(struct walk *walk, vm_address table, const struct name *name, uint32_t depth)
{
    struct visit *visit;
    HASH_FIND(hh, walk->visits, &table, sizeof table, visit);
    if (visit && *name->text && depth <= visit->depth + 1 && strlen(name->text) < strlen(visit->name.text))
        visit->name = *name;
}

static void reach(struct walk *walk, struct heap_value value, const struct name *name, uint32_t depth)
{
    if (value.type == HEAP_FUNCTION)
        offer_name(walk, value.object, name, depth);
    else
        shorten(walk, value.object, name, depth);
    enqueue(walk, value, name, depth);
}

/* Most functions are not wanted and have no upvalues, so their keys need not be read. */
static bool is_of_interest(struct walk *walk, struct heap_value value)
{
    struct heap *heap = &walk->heap;
    if (value.type != HEAP_FUNCTION)
        return value.type == HEAP_TABLE;
    return target_of(walk, value.object) ||
           (heap_prototype(heap, value.object) &&
            heap_u8(heap, value.object, heap->layout->function.upvalue_count));
}

static void visit_items(struct walk *walk, const struct visit *table)
{
    struct heap *heap = &walk->heap;
    vm_address items = heap_ref(heap, table->object, heap->layout->table.array);
    uint32_t count = heap_u32(heap, table->object, heap->layout->table.array_size);
    for (int32_t i = 0; (uint32_t)i < count && i < MAX_ITEMS; i++, walk->steps++) {
        struct heap_value value = heap_value(heap, items, i * 8);
        if (!is_of_interest(walk, value))
            continue;
        char index[16];
        struct name name =
            name_of_element(&table->name, index, (size_t)snprintf(index, sizeof index, "%d", i));
        reach(walk, value, &name, table->depth + 2);
    }
}

static struct name field_name(const struct visit *table, const struct name *key, enum heap_type type)
{
    if (type == HEAP_TABLE && !strcmp(key->text, "__index"))
        return table->name;
    if (!table->depth && !strcmp(key->text, "_PRELOAD"))
        return name_of("package.preload");
    if (!table->depth) /* the names of modules and of userdata types hold dots */
        return strcmp(key->text, "_G") ? *key : name_of(NULL);
    return *key->text ? name_of_field(&table->name, key->text, strlen(key->text)) : *key;
}

static void visit_table(struct walk *walk, const struct visit *table)
{
    struct heap *heap = &walk->heap;
    const struct vm_layout *layout = heap->layout;
    if (heap_u8(heap, table->object, layout->object.type) != HEAP_TABLE)
        return;
    vm_address node = heap_ref(heap, table->object, layout->table.nodes);
    uint32_t mask = heap_u32(heap, table->object, layout->table.hash_mask);
    for (uint32_t i = 0; i <= mask && i < MAX_NODES;
         i++, walk->steps++, node += (uint32_t)layout->table.node_size) {
        struct heap_value value = heap_value(heap, node, 0);
        if (!is_of_interest(walk, value))
            continue;
        struct heap_value key = heap_value(heap, node, layout->table.node_key);
        struct name text = key.type == HEAP_STRING ? heap_string(heap, key.object) : name_of(NULL);
        struct name name = field_name(table, &text, value.type);
        reach(walk, value, &name, table->depth + 1);
    }
    visit_items(walk, table);
    struct heap_value metatable = {HEAP_TABLE, heap_ref(heap, table->object, layout->table.metatable)};
    enqueue(walk, metatable, &table->name, table->depth + 1);
}

/* An upvalue is a function's own name only if it was declared before its user, in the same chunk. Others are
 * parameters such as `callback`. */
static bool declares(struct heap *heap, vm_address user, vm_address closure)
{
    const struct vm_layout *layout = heap->layout;
    vm_address prototype = heap_prototype(heap, closure);
    return prototype &&
           heap_ref(heap, prototype, layout->prototype.chunk_name) ==
               heap_ref(heap, user, layout->prototype.chunk_name) &&
           heap_u32(heap, prototype, layout->prototype.first_line) <=
               heap_u32(heap, user, layout->prototype.first_line);
}

static void visit_closure(struct walk *walk, const struct visit *closure)
{
    struct heap *heap = &walk->heap;
    const struct vm_layout *layout = heap->layout;
    vm_address prototype = heap_prototype(heap, closure->object);
    if (!prototype)
        return;
    vm_address names = heap_ref(heap, prototype, layout->prototype.upvalue_info);
    int32_t count = heap_u8(heap, closure->object, layout->function.upvalue_count);
    for (int32_t i = 0; i < count; i++, walk->steps += 4) {
        vm_address upvalue =
            heap_ref(heap, closure->object, layout->function.upvalues + i * (layout->gc64 ? 8 : 4));
        struct heap_value value = heap_value(heap, heap_ref(heap, upvalue, layout->upvalue.value), 0);
        struct name name = heap_next_upvalue_name(heap, &names);
        if (value.type == HEAP_FUNCTION && declares(heap, prototype, value.object))
            offer_name(walk, value.object, &name, 0);
        if (is_of_interest(walk, value))
            enqueue(walk, value, &name, closure->depth + 1);
    }
}

static struct heap_value loaded_modules(struct heap *heap, vm_address registry)
{
    const struct vm_layout *layout = heap->layout;
    vm_address node = heap_ref(heap, registry, layout->table.nodes);
    uint32_t mask = heap_u32(heap, registry, layout->table.hash_mask);
    for (uint32_t i = 0; i <= mask && i < MAX_NODES; i++, node += (uint32_t)layout->table.node_size) {
        struct heap_value key = heap_value(heap, node, layout->table.node_key);
        if (key.type == HEAP_STRING && !strcmp(heap_string(heap, key.object).text, "_LOADED"))
            return heap_value(heap, node, 0);
    }
    return (struct heap_value){HEAP_OTHER, 0};
}

static bool enqueue_roots(struct walk *walk, const struct heap_search *search)
{
    static const struct name none;
    struct heap *heap = &walk->heap;
    const struct vm_layout *layout = heap->layout;
    struct heap_value registry = heap_value(heap, search->global, layout->global.registry);
    if (!(layout->features & VM_FEATURE_HEAP_NAMES) || registry.type != HEAP_TABLE)
        return false;
    vm_address main_thread = heap_ref(heap, search->global, layout->global.main_thread);
    enqueue(walk, loaded_modules(heap, registry.object), &none, 0);
    enqueue(walk, (struct heap_value){HEAP_TABLE, heap_ref(heap, main_thread, layout->thread.environment)},
            &none, 1);
    enqueue(walk, registry, &none, 0);
    for (size_t i = 0; i < search->closures.count; i++)
        enqueue(walk, (struct heap_value){HEAP_FUNCTION, search->closures.items[i]}, &none, 2);
    return true;
}

bool heap_search_run(struct heap_search *search)
{
    struct walk walk = {.heap = {.memory = search->memory, .layout = search->layout}};
    struct target_entry *entries = allocate(search->targets.count + 1, sizeof *entries);
    for (size_t i = 0; i < search->targets.count; i++) {
        struct heap_target *target = entries[i].target = &search->targets.items[i];
        struct target_entry *first;
        HASH_FIND(hh, walk.targets, &target->address, sizeof target->address, first);
        if (first && !first->target->prototype == !target->prototype) {
            entries[i].next = first->next;
            first->next = &entries[i];
        } else {
            HASH_ADD_KEYPTR(hh, walk.targets, &target->address, sizeof target->address, &entries[i]);
        }
    }
    bool is_readable = enqueue_roots(&walk, search);
    for (const struct visit *visit = walk.visits; visit && walk.steps < MAX_STEPS; visit = visit->hh.next)
        (visit->type == HEAP_TABLE ? visit_table : visit_closure)(&walk, visit);

    for (size_t i = 0; i < search->targets.count; i++) {
        struct heap_target *target = &search->targets.items[i];
        if (target->is_ambiguous && target->cost >= BORROWED_COST)
            target->name = name_of(NULL);
    }
    struct visit *visit = walk.visits;
    HASH_CLEAR(hh, walk.visits);
    while (visit) {
        struct visit *next = visit->hh.next;
        free(visit);
        visit = next;
    }
    HASH_CLEAR(hh, walk.targets);
    free(entries);
    return is_readable;
}
