#include "inspect/unwind/cache.h"

static void clear(struct unwind_cache *cache)
{
    memset(cache->buckets, 0, sizeof cache->buckets);
    cache->count = cache->last_found = cache->entries[0].successor = 0;
}

static uint16_t *bucket_of(struct unwind_cache *cache, vm_address pc)
{
    return &cache->buckets[(pc * UINT64_C(0x9e3779b97f4a7c15) >> 40) % UNWIND_CACHE_BUCKETS];
}

static void prefetch_entry(const struct cached_rule *entry)
{
    __builtin_prefetch(entry);
    __builtin_prefetch(&entry->rule.saved[UNWIND_SAVED_COUNT - 1]);
}

void unwind_cache_prefetch(struct unwind_cache *cache, vm_address pc)
{
    __builtin_prefetch(bucket_of(cache, pc));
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
    if (!unwind_rule_derive(target, reader, pc, &rule))
        return NULL;
    /* Not cached: it is cheap to recompute, and a module may be loaded there before
     * the generation changes. */
    if (rule.kind == UNWIND_NO_MODULE)
        return &no_module;
    number = ++cache->count;
    cache->entries[number] = (struct cached_rule){.pc = pc, .next_in_bucket = *bucket, .rule = rule};
    *bucket = number;
    return found(cache, number);
}
