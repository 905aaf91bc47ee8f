#include "inspect/unwind/cache.h"

const struct unwind_rule *unwind_cache_find(struct unwind_cache *cache, const struct target *target,
                                            struct reader *reader, vm_address pc)
{
    static const struct unwind_rule no_module = {.kind = UNWIND_NO_MODULE};
    uint32_t generation = atomic_load_explicit(&target->module_generation, memory_order_relaxed);
    struct cached_rule *set = cache->sets[(pc * UINT64_C(0x9e3779b97f4a7c15) >> 40) % UNWIND_CACHE_SETS];
    for (int way = 0; way < UNWIND_CACHE_WAYS; way++)
        if (set[way].pc == pc && set[way].generation == generation && set[way].rule.kind)
            return &set[way].rule;

    struct unwind_rule rule;
    if (!unwind_rule_derive(target, reader, pc, &rule))
        return NULL;
    /* That is quick to find out again, and a module may be loaded there before the generation is raised. */
    if (rule.kind == UNWIND_NO_MODULE)
        return &no_module;
    set[1] = set[0];
    set[0] = (struct cached_rule){pc, generation, rule};
    return &set[0].rule;
}
