#include "symbolize/lua/heap_names.h"

#include <stdio.h>
#include <uthash.h>

#include "inspect/luajit/table.h"
#include "symbolize/lua/chunk_name.h"

enum {
    MAX_STEPS = 150000,
    MAX_VISITS = 16384,
    MAX_NODES = 4096,            /* of one table: a larger one holds data */
    NODES_FOR_EACH_FUNCTION = 4, /* more, so that a table of functions is read whole */
    MAX_ITEMS = 64,
    MAX_DEPTH = 8,
    BORROWED_COST = 1 << 20
};

/* The order of the hash table is the queue. */
struct visit {
    struct heap_holder holder;
    UT_hash_handle hh;
};

struct target_entry {
    struct heap_target *target;
    struct target_entry *next; /* with the same address */
    UT_hash_handle hh;
};

struct walk {
    struct reader *reader;
    const struct vm_layout *layout;
    struct visit *visits;
    struct target_entry *targets;
    uint32_t steps;
    bool is_in_locals, is_recalling;
    const struct heap_holder *holder; /* that is being visited */
    struct heap_holders *known;       /* NULL unless it is being filled */
};

struct heap_value {
    enum object_type type;
    vm_address object;
};

static struct heap_value decode_value(const struct walk *walk, uint64_t value)
{
    return (struct heap_value){type_of_value(walk->layout, value), value_address(walk->layout, value)};
}

static struct name name_of_string(const struct walk *walk, vm_address string)
{
    struct name name = {0};
    string_copy(walk->reader, walk->layout, string, name.text, sizeof name.text);
    return name;
}

/* Takes the name at `*cursor` in a prototype's names of upvalues, and moves on. A cursor of 0 has none. */
static struct name next_upvalue_name(const struct walk *walk, vm_address *cursor)
{
    struct name name = {0};
    for (size_t size = 0; *cursor && size < NAME_CAPACITY - 1; size++) {
        name.text[size] = (char)read_u8(walk->reader, (*cursor)++);
        if (!name.text[size])
            return name;
    }
    *cursor = 0;
    return name_of(NULL);
}

static void enqueue(struct walk *walk, struct heap_value value, const struct name *name, uint32_t depth)
{
    if (walk->is_recalling)
        return;
    struct visit *visit;
    HASH_FIND(hh, walk->visits, &value.object, sizeof value.object, visit);
    if (visit || !value.object || depth > MAX_DEPTH || HASH_COUNT(walk->visits) == MAX_VISITS)
        return;
    visit = allocate(1, sizeof *visit);
    visit->holder = (struct heap_holder){value.object, value.type, depth, *name};
    HASH_ADD(hh, walk->visits, holder.object, sizeof visit->holder.object, visit);
}

/* Whether the name's first word is in the chunk's name, as `json.parse` is with "lib/json.lua". */
static bool is_at_home(const struct name *name, const struct prototype *prototype)
{
    size_t size = strcspn(name->text, ".[");
    return name->text[size] && memmem(prototype->chunk_name, prototype->chunk_name_size, name->text, size);
}

static bool is_still(const struct walk *walk, const struct prototype *prototype)
{
    struct prototype_shape shape = prototype_read_shape(walk->reader, walk->layout, prototype->shape.address);
    struct name chunk = name_of_string(walk, prototype_chunk_name(walk->reader, walk->layout, shape.address));
    return prototype_shapes_match(&shape, &prototype->shape) &&
           !strncmp(chunk.text, prototype->chunk_name, NAME_CAPACITY - 1);
}

struct code {
    vm_address address;
    bool is_c;
};

static struct code code_of(const struct walk *walk, vm_address closure)
{
    if (function_id(walk->reader, walk->layout, closure) == FUNCTION_C)
        return (struct code){read_u64(walk->reader, member(closure, walk->layout->function.c_function)),
                             true};
    return (struct code){function_prototype(walk->reader, walk->layout, closure), false};
}

static struct target_entry *target_with(struct walk *walk, struct code code)
{
    struct target_entry *entry;
    HASH_FIND(hh, walk->targets, &code.address, sizeof code.address, entry);
    return entry && code.is_c == !entry->target->prototype ? entry : NULL;
}

static struct target_entry *target_of(struct walk *walk, vm_address closure)
{
    return target_with(walk, code_of(walk, closure));
}

/* A function may be stored in many places. Table order differs between runs, so it must not break ties. */
static bool is_better_name(const struct heap_target *target, const struct name *name, uint32_t cost)
{
    return !*target->name.text || cost < target->cost ||
           (cost == target->cost && strcmp(name->text, target->name.text) < 0);
}

/* Use the name of another closure of the same C function, unless its closures turn out to do different
 * things, as cjson.safe's encode and decode do. */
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

static bool is_unnamed_lua(const struct heap_target *target)
{
    return target->prototype && !*target->name.text;
}

static void offer_name(struct walk *walk, vm_address closure, const struct name *name, uint32_t depth)
{
    for (struct target_entry *entry = target_of(walk, closure); entry && *name->text; entry = entry->next) {
        struct heap_target *target = entry->target;
        if (walk->is_in_locals && !is_unnamed_lua(target))
            continue;
        uint32_t cost = depth * NAME_CAPACITY + (uint32_t)strlen(name->text);
        if (!target->prototype) {
            offer_c_name(target, closure, function_upvalue_count(walk->reader, walk->layout, closure), name,
                         cost);
            continue;
        }
        cost += is_at_home(name, target->prototype) ? 0 : 2 * NAME_CAPACITY;
        if (!is_still(walk, target->prototype))
            continue;
        target->is_shared |= *target->name.text && closure != target->named_closure &&
                             strcmp(name_last_part(name), name_last_part(&target->name)) != 0;
        if (is_better_name(target, name, cost)) {
            target->named_closure = closure;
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
    if (visit && *name->text && depth <= visit->holder.depth + 1 &&
        strlen(name->text) < strlen(visit->holder.name.text))
        visit->holder.name = *name;
}

static void reach(struct walk *walk, struct heap_value value, const struct name *name, uint32_t depth)
{
    if (value.type == OBJECT_FUNCTION)
        offer_name(walk, value.object, name, depth);
    else
        shorten(walk, value.object, name, depth);
    enqueue(walk, value, name, depth);
}

/* Most functions are not wanted and have no upvalues, so their keys need not be read. */
static bool is_of_interest(struct walk *walk, struct heap_value value)
{
    if (value.type != OBJECT_FUNCTION)
        return value.type == OBJECT_TABLE;
    struct code code = code_of(walk, value.object);
    if (walk->known && code.address)
        heap_holders_add(walk->known, walk->holder, code.address);
    return target_with(walk, code) ||
           (code.address && !code.is_c && function_upvalue_count(walk->reader, walk->layout, value.object));
}

static void visit_items(struct walk *walk, const struct heap_holder *table)
{
    struct table_parts parts = table_parts_of(walk->reader, walk->layout, table->object);
    for (uint32_t i = 0; i < parts.array_size && i < MAX_ITEMS; i++, walk->steps++) {
        struct heap_value value = decode_value(walk, table_item(walk->reader, &parts, i));
        if (!is_of_interest(walk, value))
            continue;
        char index[16];
        struct name name =
            name_of_element(&table->name, index, (size_t)snprintf(index, sizeof index, "%u", i));
        reach(walk, value, &name, table->depth + 2);
    }
}

static struct name field_name(const struct heap_holder *table, const struct name *key, enum object_type type)
{
    if (type == OBJECT_TABLE && !strcmp(key->text, "__index"))
        return table->name;
    if (!table->depth && !strcmp(key->text, "_PRELOAD"))
        return name_of("package.preload");
    if (!table->depth) /* the names of modules and of userdata types hold dots */
        return strcmp(key->text, "_G") ? *key : name_of(NULL);
    return *key->text ? name_of_field(&table->name, key->text, strlen(key->text)) : *key;
}

static void visit_table(struct walk *walk, const struct heap_holder *table)
{
    if (object_type_of(walk->reader, walk->layout, table->object) != OBJECT_TABLE)
        return;
    struct table_parts parts = table_parts_of(walk->reader, walk->layout, table->object);
    for (uint32_t i = 0, end = MAX_NODES; i < parts.node_count && i < end && walk->steps < MAX_STEPS;
         i++, walk->steps++) {
        vm_address node = table_node(walk->layout, &parts, i);
        struct heap_value value = decode_value(walk, node_value(walk->reader, node));
        end += value.type == OBJECT_FUNCTION ? NODES_FOR_EACH_FUNCTION : 0;
        if (!is_of_interest(walk, value))
            continue;
        struct heap_value key = decode_value(walk, node_key(walk->reader, walk->layout, node));
        struct name text = key.type == OBJECT_STRING ? name_of_string(walk, key.object) : name_of(NULL);
        struct name name = field_name(table, &text, value.type);
        reach(walk, value, &name, table->depth + 1);
    }
    visit_items(walk, table);
    struct heap_value metatable = {OBJECT_TABLE, table_metatable(walk->reader, walk->layout, table->object)};
    enqueue(walk, metatable, &table->name, table->depth + 1);
}

/* An upvalue is a function's own name only if it was declared before its user, in the same chunk. Others are
 * parameters such as `callback`. */
static bool declares(const struct walk *walk, vm_address user, vm_address closure)
{
    enum {
        MAX_SIBLINGS = 512
    };
    vm_address prototype = function_prototype(walk->reader, walk->layout, closure);
    if (!prototype || prototype_chunk_name(walk->reader, walk->layout, prototype) !=
                          prototype_chunk_name(walk->reader, walk->layout, user))
        return false;
    uint32_t line = read_u32(walk->reader, member(prototype, walk->layout->prototype.first_line));
    uint32_t users_line = read_u32(walk->reader, member(user, walk->layout->prototype.first_line));
    if (line != users_line)
        return line < users_line;
    /* On one line, the order in which they were made tells: each object refers to the one before it. */
    for (int step = 0; step < MAX_SIBLINGS && prototype; step++) {
        prototype = read_ref(walk->reader, walk->layout, prototype);
        if (prototype == user)
            return false;
    }
    return true;
}

/* An upvalue is also a function's own name if it equals the chunk's name, as for a template that was compiled
 * under the name "catalog". */
static bool is_named_as_chunk(struct walk *walk, vm_address closure, const struct name *name)
{
    const struct target_entry *entry = target_of(walk, closure);
    /* A file has many functions, and `fun` in fun.lua is any of them. */
    if (!entry || !entry->target->prototype || strstr(entry->target->prototype->chunk_name, ".lua"))
        return false;
    struct name module = chunk_module(entry->target->prototype->chunk_name);
    return !strcmp(name_last_part(&module), name->text);
}

static void visit_closure(struct walk *walk, const struct heap_holder *closure)
{
    vm_address prototype = function_prototype(walk->reader, walk->layout, closure->object);
    if (!prototype)
        return;
    vm_address names =
        read_ref(walk->reader, walk->layout, member(prototype, walk->layout->prototype.upvalue_info));
    uint32_t count = function_upvalue_count(walk->reader, walk->layout, closure->object);
    for (uint32_t i = 0; i < count; i++, walk->steps += 4) {
        vm_address upvalue = function_upvalue(walk->reader, walk->layout, closure->object, i);
        struct heap_value value = decode_value(walk, upvalue_value(walk->reader, walk->layout, upvalue));
        struct name name = next_upvalue_name(walk, &names);
        if (value.type == OBJECT_FUNCTION &&
            (declares(walk, prototype, value.object) || is_named_as_chunk(walk, value.object, &name)))
            offer_name(walk, value.object, &name, 0);
        if (is_of_interest(walk, value))
            enqueue(walk, value, &name, closure->depth + 1);
    }
}

/* Tarantool compiles "return " and a stored procedure's body, and keeps the function under a number. */
static bool is_procedure(const struct walk *walk, const struct prototype *prototype, vm_address body)
{
    static const char start[] = "return ";
    const size_t size = sizeof start - 1;
    return prototype && prototype->shape.first_line && !prototype->shape.upvalue_count &&
           !strncmp(prototype->chunk_name, start, size) &&
           string_equals(walk->reader, walk->layout, body, prototype->chunk_name + size,
                         prototype->chunk_name_size - size);
}

static void name_stored_procedures(struct walk *walk, struct heap_search *search)
{
    vm_address table = global_loaded_modules(walk->reader, walk->layout, search->global);
    table = table ? table_field(walk->reader, walk->layout, table, "box", OBJECT_TABLE) : 0;
    table = table ? table_field(walk->reader, walk->layout, table, "func", OBJECT_TABLE) : 0;
    struct table_parts parts =
        table ? table_parts_of(walk->reader, walk->layout, table) : (struct table_parts){0};
    for (uint32_t i = 0; i < parts.node_count && i < MAX_NODES; i++) {
        vm_address node = table_node(walk->layout, &parts, i);
        vm_address key = value_as(walk->layout, node_key(walk->reader, walk->layout, node), OBJECT_STRING);
        vm_address entry = value_as(walk->layout, node_value(walk->reader, node), OBJECT_TABLE);
        vm_address body =
            key && entry ? table_field(walk->reader, walk->layout, entry, "body", OBJECT_STRING) : 0;
        for (size_t j = 0; body && j < search->targets.count; j++) {
            struct heap_target *target = &search->targets.items[j];
            if (!is_procedure(walk, target->prototype, body))
                continue;
            /* Two procedures with one body are one function to ljprof. */
            target->is_ambiguous = *target->name.text;
            target->cost = target->is_ambiguous ? BORROWED_COST : 0;
            target->name = name_of_string(walk, key);
        }
    }
}

static bool enqueue_roots(struct walk *walk, const struct heap_search *search)
{
    static const struct name none;
    struct heap_value registry = {OBJECT_TABLE, global_registry(walk->reader, walk->layout, search->global)};
    if (!(walk->layout->features & VM_FEATURE_HEAP_NAMES) || !registry.object)
        return false;
    vm_address main_thread = global_main_thread(walk->reader, walk->layout, search->global);
    vm_address modules = global_loaded_modules(walk->reader, walk->layout, search->global);
    enqueue(walk, (struct heap_value){OBJECT_TABLE, modules}, &none, 0);
    enqueue(
        walk,
        (struct heap_value){OBJECT_TABLE, read_ref(walk->reader, walk->layout,
                                                   member(main_thread, walk->layout->thread.environment))},
        &none, 1);
    enqueue(walk, registry, &none, 0);
    for (size_t i = 0; i < search->closures.count; i++)
        enqueue(walk, (struct heap_value){OBJECT_FUNCTION, search->closures.items[i]}, &none, 2);
    return true;
}

static void visit_holder(struct walk *walk, const struct heap_holder *holder)
{
    walk->holder = holder;
    (holder->type == OBJECT_TABLE ? visit_table : visit_closure)(walk, holder);
}

/* Goes through the queue from `first` on. */
static void visit_from(struct walk *walk, const struct visit *first)
{
    for (const struct visit *visit = first; visit && walk->steps < MAX_STEPS; visit = visit->hh.next)
        visit_holder(walk, &visit->holder);
}

/* A script keeps its modules in local variables. Those tables have no name here, which leaves the bare key,
 * so they are searched last, and only for what is still unnamed. */
static void search_locals(struct walk *walk, const struct heap_search *search)
{
    enum {
        MAX_SLOTS = 256,
        LOCALS_DEPTH = 4
    };
    bool is_needed = false;
    for (size_t i = 0; i < search->targets.count; i++)
        is_needed |= is_unnamed_lua(&search->targets.items[i]);
    if (!is_needed || !walk->visits)
        return;
    const struct vm_layout *layout = walk->layout;
    const struct visit *last = ELMT_FROM_HH(walk->visits->hh.tbl, walk->visits->hh.tbl->tail);
    vm_address thread = global_main_thread(walk->reader, layout, search->global);
    vm_address slot = read_ref(walk->reader, layout, member(thread, layout->thread.stack));
    vm_address end = read_ref(walk->reader, layout, member(thread, layout->thread.max_stack));
    for (int i = 0; i < MAX_SLOTS && slot < end; i++, slot += sizeof(uint64_t)) {
        struct heap_value value = decode_value(walk, read_u64(walk->reader, slot));
        if (value.type == OBJECT_TABLE)
            enqueue(walk, value, &(struct name){0}, LOCALS_DEPTH);
    }
    walk->is_in_locals = true;
    visit_from(walk, last->hh.next);
}

/* Visits only the known holders of the targets. Returns whether that names all new ones, and there are some.
 */
static bool recall(struct walk *walk, struct heap_search *search)
{
    const struct heap_holders *known = search->known;
    size_t new_count = 0, named_count = 0;
    walk->is_recalling = true;
    name_stored_procedures(walk, search);
    for (size_t i = 0, next_holder = 0; i < known->code.count; i++) {
        struct held_code code = known->code.items[i];
        struct target_entry *entry;
        HASH_FIND(hh, walk->targets, &code.address, sizeof code.address, entry);
        if (entry && code.holder >= next_holder) {
            visit_holder(walk, &known->holders.items[code.holder]);
            next_holder = code.holder + 1;
        }
    }
    walk->is_recalling = false;
    for (const struct heap_target *target = search->targets.items;
         target < search->targets.items + search->targets.count; target++) {
        new_count += target->is_new;
        named_count += target->is_new && *target->name.text && target->cost < BORROWED_COST;
    }
    return new_count && named_count == new_count;
}

/* Returns false if the VM cannot be read. */
static bool search_whole(struct walk *walk, struct heap_search *search)
{
    for (struct heap_target *target = search->targets.items;
         target < search->targets.items + search->targets.count; target++)
        *target = (struct heap_target){target->address, target->prototype, target->closure,
                                       .is_new = target->is_new};
    walk->steps = 0;
    if (!enqueue_roots(walk, search))
        return false;
    name_stored_procedures(walk, search);
    walk->known = search->known;
    if (walk->known)
        walk->known->holders.count = walk->known->code.count = 0;
    visit_from(walk, walk->visits);
    walk->known = NULL;
    search_locals(walk, search);
    return true;
}

bool heap_search_run(struct heap_search *search)
{
    struct walk walk = {.reader = search->memory, .layout = search->layout};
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
    search->was_recalled = search->known && search->known->code.count && recall(&walk, search);
    bool is_readable = search->was_recalled || search_whole(&walk, search);

    for (size_t i = 0; i < search->targets.count; i++) {
        struct heap_target *target = &search->targets.items[i];
        if (target->is_ambiguous && target->cost >= BORROWED_COST)
            target->name = name_of(NULL);
        else if (target->is_shared)
            target->name = name_of_shared(&target->name);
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
