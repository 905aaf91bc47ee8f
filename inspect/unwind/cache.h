/* A thread's cache of unwind rules. Async-signal-safe.
 *
 * This memory is cold at each sample, so entries are stored in order of first use, which keeps those of one
 * stack together. A full cache is emptied. */
#pragma once

#include "inspect/unwind/rule.h"

enum {
    UNWIND_CACHE_ENTRIES = 1536,
    UNWIND_CACHE_BUCKETS = 1024,
    UNWIND_CACHE_RECENT = 24,
    UNWIND_CACHE_STRETCHES = 4096
};

/* Entries are numbered from 1. */
struct cached_rule {
    vm_address pc;
    uint16_t next_in_bucket;
    uint16_t successor; /* the entry that was wanted after this one, the last time */
    struct unwind_rule rule;
};

struct unwind_cache {
    uint32_t generation; /* of the process's modules */
    uint16_t count, last_found;
    uint8_t recent_count;
    uint16_t recent[UNWIND_CACHE_RECENT]; /* the entries found since the last prefetch */
    struct unwind_rule extended;          /* the last result that is in no entry */
    uint16_t buckets[UNWIND_CACHE_BUCKETS];
    /* For each stretch of code, an entry whose row may reach into it. These are only hints. */
    uint16_t nearby[UNWIND_CACHE_STRETCHES];
    struct cached_rule entries[UNWIND_CACHE_ENTRIES];
};

/* Returns the rule for `pc`, valid until the next call, or NULL if it needs libunwind during a fork. */
const struct unwind_rule *unwind_cache_find(struct unwind_cache *cache, const struct target *target,
                                            struct reader *reader, vm_address pc);

/* The same, for an instruction that was interrupted. That may be any one, so it is seldom in the cache, and
 * would soon fill it. But another of its function usually is, with the same rule. */
const struct unwind_rule *unwind_cache_find_interrupted(struct unwind_cache *cache,
                                                        const struct target *target, struct reader *reader,
                                                        vm_address pc);

/* Call it before a walk from `pc`. Most walks use the same rules as the last, and would otherwise wait for a
 * cache miss on each in turn. */
void unwind_cache_prefetch(struct unwind_cache *cache, vm_address pc);
