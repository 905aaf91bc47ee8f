#include "cli/sources/wall/wait_places.h"

#include "inspect/encode/zone_list.h"
#include "inspect/luajit/object.h"

enum {
    TRIES = 3
};

void wait_places_init(struct wait_places *places, struct blocked_stacks *stacks)
{
    struct process_target *process = &stacks->walker.process;
    places->stacks = stacks;
    places->busy.pid = process->memory.pid;
    live_reader_init(&places->memory, &process->memory);
    wait_reader_init(&places->waits, &places->memory.reader, &process->remote.target, &places->busy);
}

void wait_places_deinit(struct wait_places *places)
{
    wait_reader_deinit(&places->waits);
    busy_stacks_deinit(&places->busy);
    live_reader_deinit(&places->memory);
    free(places->named.items);
    key_table_deinit(&places->named_index);
}

void wait_places_begin_round(struct wait_places *places, capture_id process, capture_id thread)
{
    places->process = process;
    places->thread = thread;
    places->named.count = 0;
    key_table_clear(&places->named_index);
    busy_stacks_forget(&places->busy);
    reader_forget(&places->memory.reader);
}

static struct stack_encoder *fresh_encoder(struct wait_places *places)
{
    struct process_walker *walker = &places->stacks->walker;
    process_memory_forget(&walker->process.memory);
    reader_forget(&walker->encoder->walker.reader);
    return walker->encoder;
}

/* The encoder's reader keeps the pages, so that it later finds these very zones. */
static uint64_t key_of_zones(struct wait_places *places)
{
    struct stack_encoder *encoder = fresh_encoder(places);
    struct zone_list list;
    zone_list_gather(&encoder->writer, &places->waits.stack, places->zones, &list);
    uint64_t key = 0;
    for (const struct listed_zone *zone = list.zones; zone < list.zones + list.count; zone++) {
        char name[ZONE_MAX_NAME];
        if (reader_copy(&encoder->walker.reader, zone->name, name, zone->name_size))
            key = key_of_bytes(name, zone->name_size, key + zone->start);
    }
    return key;
}

/* Returns false if a closure has been freed since the walk. */
static bool name_stack(struct wait_places *places, uint64_t zones, struct capture_sample *out)
{
    const struct stack *stack = &places->waits.stack;
    uint64_t key = key_of_waiting_stack(&places->memory.reader, stack);
    uint32_t known = key_table_get(&places->named_index, key + zones);
    if (known) {
        *out = places->named.items[known - 1];
        return true;
    }
    struct stack_encoder *encoder = zones ? places->stacks->walker.encoder : fresh_encoder(places);
    if (key_of_waiting_stack(&encoder->walker.reader, stack) != key)
        return false;
    encoder->stack = *stack;
    stack_encoder_encode(encoder, zones ? places->zones : (struct zone_roots){0});
    struct decoded_sample sample;
    if (!blocked_stacks_keep(places->stacks, places->process, places->thread, &(struct sample_facts){0},
                             &sample))
        return false;
    *out = *KEYED_ITEM(&places->named_index, places->named, key + zones) = sample.record;
    return true;
}

enum wait_state wait_places_look(struct wait_places *places, struct found_vm vm, vm_address thread,
                                 struct place_mark *mark, struct capture_sample *out)
{
    struct wait_reader *waits = &places->waits;
    for (int try = 0; try < TRIES; try++) {
        enum wait_state state = wait_reader_look(waits, vm, thread, &mark->wait);
        bool has_zones = waits->copy.has_zones && places->zones.vm_directory;
        if (state == WAIT_NONE || (state == WAIT_SAME && !has_zones))
            return state;
        wait_reader_walk(waits);
        /* Two requests can leave a coroutine's stack the same, but not the start of their zones. */
        uint64_t zones = has_zones ? key_of_zones(places) : 0;
        if (state == WAIT_SAME && zones == mark->zones)
            return state;
        mark->zones = zones;
        if ((!has_zones || wait_reader_look(waits, vm, thread, &mark->wait) == WAIT_SAME) &&
            name_stack(places, zones, out))
            return WAIT_NEW;
        *mark = (struct place_mark){0};
        reader_forget(&places->memory.reader);
    }
    return WAIT_NONE;
}
