#include "inspect/unwind/cache.h"

static void clear(struct unwind_cache *cache)
{
    memset(cache->buckets, 0, sizeof cache->buckets);
    cache->count = cache->last_found = cache->entries[0].successor = 0;
}

static const struct unwind_rule *found(struct unwind_cache *cache, uint16_t number)
{
    struct cached_rule *entry = &cache->entries[number];
    cache->entries[cache->last_found].successor = number;
    cache->last_found = number;
    __builtin_prefetch(&cache->entries[entry->successor]);
    __builtin_prefetch(&cache->entries[entry->successor].rule.saved[UNWIND_SAVED_COUNT - 1]);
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
    uint16_t *bucket = &cache->buckets[(pc * UINT64_C(0x9e3779b97f4a7c15) >> 40) % UNWIND_CACHE_BUCKETS];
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
