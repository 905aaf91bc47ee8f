#include "agent/instruments/zones.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/instruments/zone_push.h"
#include "agent/sampler/own_zones.h"
#include "agent/state/allowed_calls.h"
#include "inspect/luajit/object.h"

enum {
    FIRST_SWEEP = 256
};

void zone_table_init(struct zone_table *table, const struct vm_build *build, vm_address global)
{
    const struct vm_layout *layout = build->layout;
    *table = (struct zone_table){
        .running_thread = (const void *)member(global, layout->global.current_thread),
        .reference_mask = reference_mask(layout),
        .mark_offset = layout->object.type + 1,
        .sweep_at = FIRST_SWEEP,
        .global = global,
        .build = build,
    };
}

static void unlink_and_free(struct zone_table *table, struct coroutine_zones **link)
{
    struct coroutine_zones *zones = *link;
    *link = zones->next;
    table->recent = NULL;
    table->count--;
    atomic_signal_fence(memory_order_seq_cst);
    zone_stack_deinit(&zones->stack);
    free(zones);
}

void zone_table_deinit(struct zone_table *table)
{
    struct coroutine_zones **buckets = table->buckets;
    for (uint32_t i = 0; buckets && table->count && i < ZONE_BUCKETS; i++)
        while (buckets[i])
            unlink_and_free(table, &buckets[i]);
    table->buckets = NULL;
    table->build = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    free(buckets);
}

/* The coroutine may have been freed. Until its memory is reused, it can still look suspended. */
static bool may_go_on(const struct zone_table *table, struct reader *reader, vm_address thread)
{
    const struct vm_layout *layout = table->build->layout;
    uint8_t mark = 0;
    if (!reader_copy_guess(reader, member(thread, table->mark_offset), &mark, sizeof mark) ||
        mark != ZONE_MARK || object_type_of(reader, layout, thread) != OBJECT_THREAD)
        return false;
    uint8_t status = thread_status_of(reader, layout, thread);
    vm_address global = thread_global(reader, layout, thread);
    bool is_main = global == member(thread, layout->thread.size);
    return is_main || status == THREAD_YIELDED ||
           (!status && read_u64(reader, member(thread, layout->thread.c_frame)));
}

static void sweep(struct zone_table *table)
{
    struct reader reader;
    reader_init_self(&reader, calls_are_allowed(CALLS_COPY));
    for (uint32_t i = 0; i < ZONE_BUCKETS; i++) {
        for (struct coroutine_zones **link = &table->buckets[i]; *link;) {
            if (zone_stack_depth(&(*link)->stack) && may_go_on(table, &reader, (*link)->thread))
                link = &(*link)->next;
            else
                unlink_and_free(table, link);
        }
    }
    table->sweep_at = 2 * table->count + FIRST_SWEEP;
}

static struct coroutine_zones *add(struct zone_table *table, vm_address thread)
{
    if (!table->buckets)
        table->buckets = calloc(ZONE_BUCKETS, sizeof(struct coroutine_zones *));
    if (!table->buckets)
        return NULL;
    if (table->count >= table->sweep_at)
        sweep(table);
    struct coroutine_zones *zones = malloc(sizeof *zones);
    if (!zones)
        return NULL;
    struct coroutine_zones **bucket = &table->buckets[zone_bucket_of(thread)];
    *zones = (struct coroutine_zones){.thread = thread, .next = *bucket};
    atomic_signal_fence(memory_order_seq_cst);
    *bucket = zones;
    table->count++;
    coroutine_zones_exist = true;
    return zones;
}

static __attribute__((noinline)) struct zone_stack *switch_to(struct zone_table *table, vm_address thread)
{
    if (!table->build)
        return NULL;
    struct coroutine_zones *zones = table->buckets ? table->buckets[zone_bucket_of(thread)] : NULL;
    while (zones && zones->thread != thread)
        zones = zones->next;
    if (!zones) {
        int saved_errno = errno;
        zones = add(table, thread);
        errno = saved_errno;
    }
    if (!zones)
        return NULL;
    uint8_t *mark = (uint8_t *)member(thread, table->mark_offset);
    if (*mark != ZONE_MARK) {
        zones->stack = (struct zone_stack){.zones = zones->stack.zones, .capacity = zones->stack.capacity};
        atomic_signal_fence(memory_order_seq_cst);
        *mark = ZONE_MARK;
    }
    table->recent = zones;
    return &zones->stack;
}

static inline struct zone_stack *running_stack(struct zone_table *table)
{
    vm_address thread;
    memcpy(&thread, table->running_thread, sizeof thread);
    thread &= table->reference_mask;
    struct coroutine_zones *recent = table->recent;
    if (recent && recent->thread == thread &&
        *(const uint8_t *)member(thread, table->mark_offset) == ZONE_MARK)
        return &recent->stack;
    return switch_to(table, thread);
}

int32_t zone_table_push(struct zone_table *table, const char *name, size_t length)
{
    struct zone_stack *stack = running_stack(table);
    if (!stack)
        return 0;
    uint32_t depth = zone_stack_depth(stack);
    zone_stack_push(stack, name, length);
    return (int32_t)depth;
}

void zone_table_pop(struct zone_table *table)
{
    struct zone_stack *stack = running_stack(table);
    if (stack)
        zone_stack_pop(stack, table);
}

void zone_table_pop_to(struct zone_table *table, int32_t depth)
{
    struct zone_stack *stack = running_stack(table);
    while (stack && zone_stack_depth(stack) > (uint32_t)depth)
        zone_stack_pop(stack, table);
}
