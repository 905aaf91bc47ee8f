#include "agent/signal/zone_list.h"

#include "agent/signal/jit_zone.h"
#include "agent/signal/vm_table.h"

_Thread_local struct zone_stack thread_zones __attribute__((tls_model("initial-exec")));
atomic_bool coroutine_zones_exist;

/* Lists the zones from `offset` on that were pushed before `order`, and returns where it stopped. */
static uint32_t list_until(struct zone_list *list, const struct zone_stack *stack, uint32_t offset,
                           uint64_t order)
{
    while (offset < stack->size && list->count < ZONE_MAX_DEPTH) {
        const struct open_zone *zone = (const void *)(stack->zones + offset);
        if (zone->order >= order)
            break;
        list->zones[list->count++] =
            (struct listed_zone){zone->start, zone->order, (vm_address)zone->name, zone->name_size, false};
        offset += open_zone_size(zone->name_size);
    }
    return offset;
}

static const struct zone_stack *zones_of(const struct zone_table *table, struct reader *reader,
                                         vm_address thread)
{
    const struct coroutine_zones *found = zone_table_find(table, thread);
    bool is_current =
        found && found->stack.size && read_u8(reader, member(thread, table->mark_offset)) == ZONE_MARK;
    return is_current ? &found->stack : NULL;
}

void zone_list_gather(const struct stack *stack, struct reader *reader, struct zone_list *out)
{
    out->count = 0;
    if (stack->global)
        jit_zone_list(stack->build->layout, stack->global, reader, out);

    /* The thread's own zones go among those of its coroutines in the order in which they were pushed. */
    uint32_t thread_offset = 0;
    const struct vm_entry *entry = coroutine_zones_exist ? vm_table_find(stack->global) : NULL;
    const struct zone_table *table = entry ? entry->zones : NULL;
    for (uint32_t i = table ? stack->thread_count : 0; i-- > 0;) {
        const struct zone_stack *zones = zones_of(table, reader, stack->threads[i]);
        for (uint32_t offset = 0; zones && offset < zones->size;) {
            const struct open_zone *zone = (const void *)(zones->zones + offset);
            thread_offset = list_until(out, &thread_zones, thread_offset, zone->order);
            if (out->count == ZONE_MAX_DEPTH)
                return;
            offset = list_until(out, zones, offset, zone->order + 1);
        }
    }
    list_until(out, &thread_zones, thread_offset, UINT64_MAX);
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
        if (!listed->is_in_vm)
            memcpy(zone->name, (const void *)listed->name, listed->name_size);
        else if (!reader_copy(&writer->walker->reader, listed->name, zone->name, listed->name_size))
            memset(zone->name, '?', listed->name_size);
        next += record_zone_size(listed->name_size);
    }
    ring_commit(&writer->ring, type, size);
    return true;
}

bool zones_write_for_sample(struct sample_writer *writer, const struct stack *stack,
                            struct sample_facts *facts)
{
    struct zone_list list;
    zone_list_gather(stack, &writer->walker->reader, &list);
    facts->zone = list.count;
    return !list.count || zone_list_write(&list, writer, RECORD_ZONES, 0);
}
