#include "cli/coroutines/search.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "inspect/luajit/table.h"
#include "inspect/walk/lua_stack.h"

enum {
    LARGE_TABLE = 1024,    /* entries. Its keys are not told apart, and it is read in parts. */
    SAMPLED_SLOTS = 16384, /* of one table */
    SAMPLED_OBJECTS = 16,  /* of one step */
    MAX_TABLE_SLOTS = 1 << 27,
    MAX_TRAILS = 1 << 19,
    STACK_SEARCHES = 64,
    OBJECTS_BETWEEN_CLOCKS = 32,
    WEAKNESS_KNOWN = 1 << 8 /* beside enum table_weakness */
};

enum step_kind {
    STEP_REGISTRY = 1,
    STEP_ENVIRONMENT,
    STEP_METATABLE,
    STEP_NAMED_VALUE,
    STEP_ANY_VALUE,
    STEP_ANY_KEY,
    STEP_UPVALUE,
    STEP_RUNNING_SLOT,
    STEP_WAITING_SLOT
};

static uint64_t step_id(enum step_kind kind, uint64_t what, uint64_t detail)
{
    return hash_add(0, hash_add(0, what) + detail * 16 + kind);
}

static const struct vm_layout *layout_of(const struct coroutine_search *search)
{
    return search->vm.build->layout;
}

static bool may_lead_on(enum object_type type)
{
    return type == OBJECT_TABLE || type == OBJECT_FUNCTION || type == OBJECT_THREAD ||
           type == OBJECT_USERDATA;
}

/* The sets have a bit for each 16 bytes, as no such object is smaller. */
static uint32_t bit_of(vm_address object)
{
    return 1U << (object >> 4 & 31);
}

static bool is_in(const struct key_table *set, vm_address object)
{
    return key_table_get(set, object >> 9) & bit_of(object);
}

static bool is_first_visit(struct coroutine_search *search, vm_address object)
{
    uint32_t *bits = key_table_at(&search->seen, object >> 9);
    bool is_first = !(*bits & bit_of(object));
    *bits |= bit_of(object);
    return is_first;
}

static bool is_wanted(const struct coroutine_search *search, uint64_t step)
{
    return search->kind != SEARCH_ROUTES || routes_follow(search->routes, step);
}

static bool is_drawn(struct coroutine_search *search, uint64_t step)
{
    bool drawn =
        search->trails.list.count < MAX_TRAILS &&
        (search->kind != SEARCH_SAMPLE || ++*key_table_at(&search->step_counts, step) <= SAMPLED_OBJECTS);
    search->has_left_out |= !drawn;
    return drawn;
}

static uint32_t trail_after(struct coroutine_search *search, const struct reached_object *holder,
                            const struct route_step *step)
{
    return search->kind == SEARCH_ROUTES ? 0 : trails_extend(&search->trails, holder->trail, step);
}

static void reach_thread(struct coroutine_search *search, const struct reached_object *holder,
                         vm_address thread, struct route_step step)
{
    if (!is_first_visit(search, thread))
        return;
    bool is_known = search->visit(search->context, thread), follows_routes = search->kind == SEARCH_ROUTES;
    step.family = 0;
    step.makes_collection = holder->type == OBJECT_TABLE;
    struct reached_object object = {thread, step.id, trail_after(search, holder, &step), 0, OBJECT_THREAD};
    if (!follows_routes && !is_known)
        search->has_learned |= routes_learn(search->routes, &search->trails, object.trail);
    if (search->is_past_stacks && (follows_routes || !is_known))
        search->routes->stack_searches = STACK_SEARCHES;
    /* One that is on a running stack may have been resumed from there. */
    if (holder->type == OBJECT_THREAD)
        *ARRAY_PUSH(search->queue) = object;
    else if (follows_routes ? search->routes->stack_searches : is_drawn(search, step.id))
        *ARRAY_PUSH(search->waiting_stacks) = object;
}

static void reach(struct coroutine_search *search, const struct reached_object *holder, vm_address address,
                  enum object_type type, struct route_step step)
{
    step.holder = holder->step;
    if (!address || !may_lead_on(type))
        return;
    if (type == OBJECT_THREAD) {
        reach_thread(search, holder, address, step);
        return;
    }
    if (!is_wanted(search, step.id) || is_in(&search->seen, address) || !is_drawn(search, step.id))
        return;
    is_first_visit(search, address);
    /* What is new since the last search may be gone in a millisecond, so it does not wait in the queue. */
    object_list *list = search->kind == SEARCH_ROUTES && !is_in(&search->seen_before, address)
                            ? &search->urgent
                            : &search->queue;
    *ARRAY_PUSH(*list) =
        (struct reached_object){address, step.id, trail_after(search, holder, &step), 0, (uint8_t)type};
}

static void reach_value(struct coroutine_search *search, const struct reached_object *holder, uint64_t value,
                        struct route_step step)
{
    const struct vm_layout *layout = layout_of(search);
    reach(search, holder, value_address(layout, value), type_of_value(layout, value), step);
}

static void reach_table_at(struct coroutine_search *search, const struct reached_object *holder,
                           int32_t offset, enum step_kind kind)
{
    reach(search, holder, read_ref(search->reader, layout_of(search), member(holder->address, offset)),
          OBJECT_TABLE, (struct route_step){.id = step_id(kind, 0, holder->type)});
}

/* Copies it all at once, so that it is as consistent as the reader allows. */
static const uint64_t *copy_words(struct coroutine_search *search, vm_address address, size_t count)
{
    search->words.items = grow_array(search->words.items, &search->words.capacity, count, VALUE_SIZE);
    size_t size = count * VALUE_SIZE;
    bool is_copied = size > READER_PAGE_SIZE
                         ? reader_copy_guess(search->reader, address, search->words.items, size)
                         : reader_copy(search->reader, address, search->words.items, size);
    return is_copied ? search->words.items : NULL;
}

static uint32_t weakness_of(struct coroutine_search *search, vm_address table)
{
    const struct vm_layout *layout = layout_of(search);
    vm_address metatable = table_metatable(search->reader, layout, table);
    if (!metatable)
        return 0;
    uint32_t *weakness = key_table_at(&search->weakness, metatable);
    if (!*weakness) {
        vm_address mode = table_field(search->reader, layout, metatable, "__mode", OBJECT_STRING);
        *weakness = WEAKNESS_KNOWN | weakness_of_mode(search->reader, layout, mode);
    }
    return *weakness;
}

static struct route_step step_to_any(enum step_kind kind, const struct reached_object *table,
                                     enum object_type type)
{
    return (struct route_step){.id = step_id(kind, table->step, type), .makes_collection = true};
}

static struct route_step step_to_value(const struct coroutine_search *search,
                                       const struct reached_object *table, uint64_t key,
                                       enum object_type type)
{
    struct route_step any = step_to_any(STEP_ANY_VALUE, table, type);
    enum object_type key_type = type_of_value(layout_of(search), key);
    if (key_type != OBJECT_STRING || type == OBJECT_THREAD)
        return any;
    struct route_step named = {.id = step_id(STEP_NAMED_VALUE, key, type), .family = any.id};
    return routes_follow(search->routes, named.id) || !routes_follow(search->routes, any.id) ? named : any;
}

struct table_reading {
    const struct reached_object *table;
    struct table_parts parts;
    uint32_t weakness;
    uint32_t turn; /* where in a part to begin, so that a sample draws other objects each time */
};

static void read_items(struct coroutine_search *search, const struct table_reading *reading, uint32_t first,
                       uint32_t count)
{
    const uint64_t *items = copy_words(search, reading->parts.array + (vm_address)first * VALUE_SIZE, count);
    for (uint32_t i = 0; items && !(reading->weakness & WEAK_VALUES) && i < count; i++) {
        uint64_t value = items[reading->turn ? (i + reading->turn) % count : i];
        enum object_type type = type_of_value(layout_of(search), value);
        if (may_lead_on(type))
            reach_value(search, reading->table, value, step_to_any(STEP_ANY_VALUE, reading->table, type));
    }
}

static void read_nodes(struct coroutine_search *search, const struct table_reading *reading, uint32_t first,
                       uint32_t count)
{
    const struct vm_layout *layout = layout_of(search);
    const struct reached_object *table = reading->table;
    size_t node_words = (size_t)layout->table.node_size / VALUE_SIZE;
    const uint64_t *nodes =
        copy_words(search, table_node(layout, &reading->parts, first), count * node_words);
    for (uint32_t i = 0; nodes && i < count; i++) {
        const uint64_t *node = nodes + (i + reading->turn) % count * node_words;
        uint64_t value = node[0], key = node[layout->table.node_key / VALUE_SIZE];
        enum object_type type = type_of_value(layout, value), key_type = type_of_value(layout, key);
        if (may_lead_on(type) && !(reading->weakness & WEAK_VALUES))
            reach_value(
                search, table, value,
                step_to_value(search, table, reading->parts.node_count > LARGE_TABLE ? 0 : key, type));
        if (type != OBJECT_NIL && may_lead_on(key_type) && !(reading->weakness & WEAK_KEYS))
            reach_value(search, table, key, step_to_any(STEP_ANY_KEY, table, key_type));
    }
}

/* The array part comes first, then the nodes. */
static void read_slots(struct coroutine_search *search, const struct table_reading *reading, uint32_t first,
                       uint32_t end)
{
    uint32_t split = reading->parts.array_size;
    if (first < split)
        read_items(search, reading, first, (end < split ? end : split) - first);
    first = first > split ? first : split;
    if (first < end)
        read_nodes(search, reading, first - split, end - first);
}

static uint32_t draw(struct coroutine_search *search, uint32_t limit)
{
    return next_random(&search->random) % limit;
}

static void read_table(struct coroutine_search *search, struct reached_object table)
{
    struct table_reading reading = {&table, table_parts_of(search->reader, layout_of(search), table.address),
                                    0, 0};
    if (reading.parts.array_size > MAX_TABLE_SLOTS || reading.parts.node_count - 1 > MAX_TABLE_SLOTS)
        return;
    uint32_t count = reading.parts.array_size + reading.parts.node_count, first = table.next_slot,
             part = LARGE_TABLE;
    if (!first)
        reach_table_at(search, &table, layout_of(search)->table.metatable, STEP_METATABLE);
    if (search->kind == SEARCH_ROUTES) {
        if (count > LARGE_TABLE && !routes_is_collection(search->routes, table.step))
            return;
        part = 4 * SAMPLED_SLOTS;
    } else if (search->kind == SEARCH_SAMPLE) {
        part = SAMPLED_SLOTS;
        first = draw(search, (count + part - 1) / part) * part;
        reading.turn = draw(search, part);
        search->has_left_out |= count > part;
    }
    reading.weakness = weakness_of(search, table.address);
    table.next_slot = first + part < count ? first + part : count;
    read_slots(search, &reading, first, table.next_slot);
    if (table.next_slot < count && search->kind != SEARCH_SAMPLE)
        *ARRAY_PUSH(search->queue) = table;
}

static void read_function(struct coroutine_search *search, const struct reached_object *function)
{
    struct reader *reader = search->reader;
    const struct vm_layout *layout = layout_of(search);
    vm_address prototype = function_prototype(reader, layout, function->address);
    uint64_t code =
        prototype ? prototype : read_u64(reader, member(function->address, layout->function.c_function));
    for (uint32_t i = function_upvalue_count(reader, layout, function->address); i--;) {
        struct route_step step = {.id = step_id(STEP_UPVALUE, code, i)};
        if (is_wanted(search, step.id))
            reach_value(search, function,
                        prototype ? upvalue_value(reader, layout,
                                                  function_upvalue(reader, layout, function->address, i))
                                  : c_function_upvalue(reader, layout, function->address, i),
                        step);
    }
    reach_table_at(search, function, environment_offset(layout), STEP_ENVIRONMENT);
}

static vm_address end_of_frame(struct coroutine_search *search, vm_address base)
{
    const struct vm_layout *layout = layout_of(search);
    vm_address function = untag(lua_frame_at(search->reader, layout, base).function);
    vm_address prototype = base ? function_prototype(search->reader, layout, function) : 0;
    return prototype
               ? base + (vm_address)read_u8(search->reader, member(prototype, layout->prototype.frame_size)) *
                            VALUE_SIZE
               : base;
}

/* Lua code does not keep `top` up to date, and above it lie references that are long dead. */
static size_t live_slot_count(struct coroutine_search *search, vm_address thread, vm_address stack)
{
    struct reader *reader = search->reader;
    const struct vm_layout *layout = layout_of(search);
    vm_address limit = read_ref(reader, layout, member(thread, layout->thread.max_stack));
    vm_address ends[] = {
        read_u64(reader, member(thread, layout->thread.top)),
        end_of_frame(search, read_u64(reader, member(thread, layout->thread.base))),
        layout->has_jit ? end_of_frame(search, read_ref(reader, layout,
                                                        member(search->vm.global, layout->global.jit_base)))
                        : 0};
    vm_address end = stack;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (ends[i] > end && ends[i] <= limit + 8 * (vm_address)VALUE_SIZE)
            end = ends[i];
    return end - stack <= MAX_LUA_STACK_SIZE ? (end - stack) / VALUE_SIZE : 0;
}

static void read_thread(struct coroutine_search *search, const struct reached_object *thread)
{
    const struct vm_layout *layout = layout_of(search);
    bool is_yielded = thread_status_of(search->reader, layout, thread->address) != THREAD_OK;
    if (is_yielded && !search->is_past_stacks) {
        *ARRAY_PUSH(search->waiting_stacks) = *thread;
        return;
    }
    enum step_kind kind = search->is_past_stacks ? STEP_WAITING_SLOT : STEP_RUNNING_SLOT;
    vm_address stack = read_ref(search->reader, layout, member(thread->address, layout->thread.stack));
    size_t count = live_slot_count(search, thread->address, stack);
    const uint64_t *slots = copy_words(search, stack, count);
    /* A function's upvalues have steps of their own, so it does not matter which stack slot holds it. */
    struct route_step to_function = {.id = step_id(kind, 0, OBJECT_FUNCTION)};
    for (size_t i = 0; slots && i < count; i++) {
        enum object_type type = type_of_value(layout, slots[i]);
        /* Without GC64 a frame's function shares a stack slot with its link, and the two look
         * like a number. */
        bool may_be_frame = !layout->gc64 && type == OBJECT_NUMBER && slots[i] % VALUE_SIZE == 0;
        if (type == OBJECT_FUNCTION || may_be_frame)
            reach(search, thread, value_address(layout, slots[i]), OBJECT_FUNCTION, to_function);
        else
            reach_value(search, thread, slots[i], (struct route_step){.id = step_id(kind, i, type)});
    }
    reach_table_at(search, thread, layout->thread.environment, STEP_ENVIRONMENT);
}

static void read_object(struct coroutine_search *search, struct reached_object object)
{
    const struct vm_layout *layout = layout_of(search);
    search->object_count += !object.next_slot;
    if (object_type_of(search->reader, layout, object.address) != object.type)
        return;
    if (object.type == OBJECT_TABLE) {
        read_table(search, object);
    } else if (object.type == OBJECT_FUNCTION) {
        read_function(search, &object);
    } else if (object.type == OBJECT_THREAD) {
        read_thread(search, &object);
    } else {
        reach_table_at(search, &object, environment_offset(layout), STEP_ENVIRONMENT);
        reach_table_at(search, &object, layout->table.metatable, STEP_METATABLE);
    }
}

/* Many hosts anchor their coroutines in the registry, so that is read from the first search on. */
static uint64_t add_registry_routes(struct routes *routes)
{
    uint64_t registry = step_id(STEP_REGISTRY, 0, 0);
    routes_add(routes, &(struct route_step){.id = registry, .holder = registry, .makes_collection = true});
    return registry;
}

void coroutine_search_begin(struct coroutine_search *search)
{
    const struct vm_layout *layout = layout_of(search);
    struct key_table spare = search->seen_before;
    search->seen_before = search->seen;
    search->seen = spare;
    key_table_clear(&search->seen);
    key_table_clear(&search->step_counts);
    key_table_clear(&search->weakness);
    trails_clear(&search->trails);
    search->queue.count = search->urgent.count = search->waiting_stacks.count = search->queue_start = 0;
    search->object_count = 0;
    search->has_left_out = search->is_past_stacks = false;
    if (search->kind == SEARCH_ROUTES && search->routes->stack_searches)
        search->routes->stack_searches--;
    reader_forget(search->reader);

    reach(search, &(struct reached_object){0}, global_registry(search->reader, layout, search->vm.global),
          OBJECT_TABLE, (struct route_step){.id = add_registry_routes(search->routes)});
    reach(search, &(struct reached_object){.type = OBJECT_THREAD}, search->vm.main_thread, OBJECT_THREAD,
          (struct route_step){.id = step_id(STEP_RUNNING_SLOT, 0, OBJECT_THREAD)});
    /* The VM remembers the last coroutine that ran, even after it has been dropped. */
    vm_address current =
        read_ref(search->reader, layout, member(search->vm.global, layout->global.current_thread));
    if (current != search->vm.main_thread &&
        read_u64(search->reader, member(current, layout->thread.c_frame)))
        *ARRAY_PUSH(search->queue) = (struct reached_object){.address = current, .type = OBJECT_THREAD};
}

/* Breadth first, so that the routes are short.
 * The stacks of waiting coroutines come when all else is done. */
static bool take_next(struct coroutine_search *search, struct reached_object *out)
{
    object_list *queue = &search->queue;
    if (search->queue_start > LARGE_TABLE && search->queue_start > queue->count / 2) {
        queue->count -= search->queue_start;
        memmove(queue->items, queue->items + search->queue_start, queue->count * sizeof *queue->items);
        search->queue_start = 0;
    }
    if (search->urgent.count) {
        *out = search->urgent.items[--search->urgent.count];
    } else if (search->queue_start < queue->count) {
        *out = queue->items[search->queue_start++];
    } else if (search->waiting_stacks.count &&
               (search->kind != SEARCH_ROUTES || search->routes->stack_searches)) {
        search->is_past_stacks = true;
        *out = search->waiting_stacks.items[--search->waiting_stacks.count];
    } else {
        return false;
    }
    return true;
}

bool coroutine_search_continue(struct coroutine_search *search, uint64_t deadline)
{
    reader_forget(search->reader);
    struct reached_object object;
    for (uint32_t count = 1; take_next(search, &object); count++) {
        read_object(search, object);
        if ((count % OBJECTS_BETWEEN_CLOCKS == 0 || object.next_slot) && monotonic_now() >= deadline)
            return false;
    }
    return true;
}

void coroutine_search_release(struct coroutine_search *search)
{
    free(search->queue.items);
    free(search->urgent.items);
    free(search->waiting_stacks.items);
    free(search->words.items);
    key_table_deinit(&search->seen);
    key_table_deinit(&search->seen_before);
    key_table_deinit(&search->step_counts);
    key_table_deinit(&search->weakness);
    trails_deinit(&search->trails);
    *search = (struct coroutine_search){.kind = search->kind,
                                        .vm = search->vm,
                                        .reader = search->reader,
                                        .routes = search->routes,
                                        .visit = search->visit,
                                        .context = search->context,
                                        .random = search->random};
}
