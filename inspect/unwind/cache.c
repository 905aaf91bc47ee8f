#include "inspect/unwind/cache.h"

#include "base/hash.h"

enum {
    STRETCH_SIZE = 128,
    SHORTEST_NOTED_ROW = 16, /* shorter ones are of prologues and epilogues */
    FARTHEST_NOTED = 1024
};

static void clear(struct unwind_cache *cache)
{
    memset(cache->buckets, 0, sizeof cache->buckets);
    cache->count = cache->last_found = cache->entries[0].successor = 0;
}

static uint16_t *bucket_of(struct unwind_cache *cache, vm_address pc)
{
    return &cache->buckets[hash_for_bucket(pc) % UNWIND_CACHE_BUCKETS];
}

static uint16_t *nearby_of(struct unwind_cache *cache, vm_address pc)
{
    return &cache->nearby[pc / STRETCH_SIZE % UNWIND_CACHE_STRETCHES];
}

static void note_row(struct unwind_cache *cache, uint16_t number)
{
    const struct cached_rule *entry = &cache->entries[number];
    uint32_t before = entry->rule.same_before, after = entry->rule.same_after;
    if (before + after < SHORTEST_NOTED_ROW)
        return;
    vm_address first = entry->pc - (before < FARTHEST_NOTED ? before : FARTHEST_NOTED);
    vm_address last = entry->pc + (after < FARTHEST_NOTED ? after : FARTHEST_NOTED);
    for (vm_address stretch = first / STRETCH_SIZE; stretch <= last / STRETCH_SIZE; stretch++)
        *nearby_of(cache, stretch * STRETCH_SIZE) = number;
}

static void prefetch_entry(const struct cached_rule *entry)
{
    __builtin_prefetch(entry);
    __builtin_prefetch(&entry->rule.saved[UNWIND_SAVED_COUNT - 1]);
}

void unwind_cache_prefetch(struct unwind_cache *cache, vm_address pc)
{
    __builtin_prefetch(bucket_of(cache, pc));
    __builtin_prefetch(nearby_of(cache, pc));
    prefetch_entry(&cache->entries[cache->count + 1]);
    for (uint8_t i = 0; i < cache->recent_count; i++)
        prefetch_entry(&cache->entries[cache->recent[i]]);
    cache->recent_count = 0;
}

static const struct unwind_rule *found(struct unwind_cache *cache, uint16_t number)
{
    struct cached_rule *entry = &cache->entries[number];
    cache->entries[cache->last_found].successor = number;
    cache->last_found = number;
    if (cache->recent_count < UNWIND_CACHE_RECENT)
        cache->recent[cache->recent_count++] = number;
    prefetch_entry(&cache->entries[entry->successor]);
    return &entry->rule;
}

/* Returns the entry whose row holds `pc`, and gives the rule there; or 0. */
static uint16_t extend_neighbour(struct unwind_cache *cache, struct reader *reader, vm_address pc,
                                 struct unwind_rule *out)
{
    /* A row that begins or ends inside a stretch may have lost that one to another row. */
    const vm_address places[] = {pc, pc - STRETCH_SIZE, pc + STRETCH_SIZE};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        uint16_t number = *nearby_of(cache, places[i]);
        const struct cached_rule *entry = &cache->entries[number];
        if (number && number <= cache->count && unwind_rule_extend(reader, &entry->rule, entry->pc, pc, out))
            return number;
    }
    return 0;
}

const struct unwind_rule *unwind_cache_find(struct unwind_cache *cache, const struct target *target,
                                            struct reader *reader, vm_address pc)
{
    static const struct unwind_rule no_module = {.kind = UNWIND_NO_MODULE};
    uint32_t generation = atomic_load_explicit(&target->module_generation, memory_order_acquire);
    if (generation != cache->generation || cache->count == UNWIND_CACHE_ENTRIES - 1) {
        clear(cache);
        cache->generation = generation;
    }
    uint16_t number = cache->entries[cache->last_found].successor;
    if (number && cache->entries[number].pc == pc)
        return found(cache, number);
    uint16_t *bucket = bucket_of(cache, pc);
    for (number = *bucket; number; number = cache->entries[number].next_in_bucket)
        if (cache->entries[number].pc == pc)
            return found(cache, number);

    struct unwind_rule rule;
    if (!extend_neighbour(cache, reader, pc, &rule) && !unwind_rule_derive(target, reader, pc, &rule))
        return NULL;
    /* Not cached: it is cheap to recompute, and a module may be loaded there before
     * the generation changes. */
    if (rule.kind == UNWIND_NO_MODULE)
        return &no_module;
    number = ++cache->count;
    cache->entries[number] = (struct cached_rule){.pc = pc, .next_in_bucket = *bucket, .rule = rule};
    *bucket = number;
    note_row(cache, number);
    return found(cache, number);
}

const struct unwind_rule *unwind_cache_find_interrupted(struct unwind_cache *cache,
                                                        const struct target *target, struct reader *reader,
                                                        vm_address pc)
{
    uint32_t generation = atomic_load_explicit(&target->module_generation, memory_order_acquire);
    uint16_t number =
        generation == cache->generation ? extend_neighbour(cache, reader, pc, &cache->extended) : 0;
    if (!number)
        return unwind_cache_find(cache, target, reader, pc);
    found(cache, number);
    return &cache->extended;
}
