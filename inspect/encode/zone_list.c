#include "inspect/encode/zone_list.h"

#include "inspect/encode/jit_zone.h"

enum {
    LONGEST_CHAIN = 4096
};

/* The zones of one stack that are yet to be listed. */
struct zone_cursor {
    vm_address next, end;
};

static vm_address zone_table_of(struct reader *reader, vm_address root, vm_address global)
{
    vm_address directory = root && global ? read_u64(reader, root) : 0;
    uint32_t start = vm_directory_window(global);
    for (uint32_t i = start; directory && global && i < start + VM_DIRECTORY_WINDOW; i++)
        if (read_u64(reader, directory + offsetof(struct vm_directory, keys) + i * sizeof global) == global)
            return read_u64(reader, directory + offsetof(struct vm_directory, zones) + i * sizeof global);
    return 0;
}

static struct zone_cursor cursor_of(const struct zone_stack *stack)
{
    return (struct zone_cursor){(vm_address)stack->zones, (vm_address)stack->zones + stack->size};
}

static struct zone_cursor thread_cursor(struct reader *reader, vm_address address)
{
    struct zone_stack stack;
    return address && reader_copy(reader, address, &stack, sizeof stack) ? cursor_of(&stack)
                                                                         : (struct zone_cursor){0};
}

static struct zone_cursor coroutine_cursor(struct reader *reader, const struct zone_table *table,
                                           vm_address thread)
{
    if (read_u8(reader, member(thread, table->mark_offset)) != ZONE_MARK)
        return (struct zone_cursor){0};
    vm_address next =
        read_u64(reader, (vm_address)table->buckets + zone_bucket_of(thread) * sizeof(vm_address));
    struct coroutine_zones zones;
    for (int i = 0; next && i < LONGEST_CHAIN && reader_copy(reader, next, &zones, sizeof zones); i++) {
        if (zones.thread == thread)
            return cursor_of(&zones.stack);
        next = (vm_address)zones.next;
    }
    return (struct zone_cursor){0};
}

static bool peek(struct reader *reader, struct zone_cursor cursor, struct open_zone *out)
{
    return cursor.next < cursor.end && reader_copy(reader, cursor.next, out, sizeof *out) &&
           out->name_size <= ZONE_MAX_NAME;
}

/* Lists the cursor's zones that were pushed before `order`. */
static void list_until(struct zone_list *list, struct reader *reader, struct zone_cursor *cursor,
                       uint64_t order)
{
    struct open_zone zone;
    while (list->count < ZONE_MAX_DEPTH && peek(reader, *cursor, &zone) && zone.order < order) {
        list->zones[list->count++] =
            (struct listed_zone){zone.start, cursor->next + sizeof zone, zone.name_size};
        cursor->next += open_zone_size(zone.name_size);
    }
}

void zone_list_gather(struct sample_writer *writer, const struct stack *stack, struct zone_roots roots,
                      struct zone_list *out)
{
    struct reader *reader = &writer->walker->reader;
    out->count = 0;
    /* jit.zone has one stack for the whole VM, which does not apply to a suspended coroutine. */
    const struct frame *root = &stack->frames[stack->count ? stack->count - 1 : 0];
    if (stack->global && !(stack->count && root->kind == FRAME_MARKER && root->position == MARKER_COROUTINE))
        jit_zone_list(&writer->jit_zone, stack, reader, out);

    /* Merge the thread's own zones with those of its coroutines, in the order in which they were pushed. */
    struct zone_cursor own = thread_cursor(reader, roots.thread_zones);
    vm_address address = zone_table_of(reader, roots.vm_directory, stack->global);
    struct zone_table table;
    bool has_table = address && reader_copy(reader, address, &table, sizeof table) && table.buckets;
    for (uint32_t i = has_table ? stack->thread_count : 0; i-- > 0;) {
        struct zone_cursor cursor = coroutine_cursor(reader, &table, stack->threads[i]);
        struct open_zone zone;
        while (out->count < ZONE_MAX_DEPTH && peek(reader, cursor, &zone) && zone.order != UINT64_MAX) {
            list_until(out, reader, &own, zone.order);
            list_until(out, reader, &cursor, zone.order + 1);
        }
    }
    list_until(out, reader, &own, UINT64_MAX);
}

bool zone_list_write(const struct zone_list *list, struct sample_writer *writer, uint32_t type, uint64_t end)
{
    uint32_t size = sizeof(struct record_zones);
    for (uint32_t i = 0; i < list->count; i++)
        size += record_zone_size(list->zones[i].name_size);
    struct record_zones *record = ring_reserve(&writer->ring, size);
    if (!record)
        return false;
    record->end = end;
    uint8_t *next = record->zones;
    for (uint32_t i = 0; i < list->count; i++) {
        const struct listed_zone *listed = &list->zones[i];
        struct record_zone *zone = (void *)next;
        *zone = (struct record_zone){listed->start, listed->name_size};
        if (!reader_copy(&writer->walker->reader, listed->name, zone->name, listed->name_size))
            memset(zone->name, '?', listed->name_size);
        next += record_zone_size(listed->name_size);
    }
    ring_commit(&writer->ring, type, size);
    return true;
}

bool zones_write_for_sample(struct sample_writer *writer, const struct stack *stack, struct zone_roots roots,
                            struct sample_facts *facts)
{
    struct zone_list list;
    zone_list_gather(writer, stack, roots, &list);
    facts->zone = list.count;
    return !list.count || zone_list_write(&list, writer, RECORD_ZONES, 0);
}
