/* A thread's cache of unwind rules. Async-signal-safe. */
#pragma once

#include "inspect/unwind/rule.h"

enum {
    UNWIND_CACHE_WAYS = 2,
    UNWIND_CACHE_SETS = 1024
};

struct cached_rule {
    vm_address pc;
    uint32_t generation; /* of the process's modules */
    struct unwind_rule rule;
};

struct unwind_cache {
    struct cached_rule sets[UNWIND_CACHE_SETS][UNWIND_CACHE_WAYS];
};

/* Returns the rule for `pc`, valid until the next call, or NULL if libunwind is held for a fork. */
const struct unwind_rule *unwind_cache_find(struct unwind_cache *cache, const struct target *target,
                                            struct reader *reader, vm_address pc);
