/* The addresses that one sample read, for the next sample to prefetch. Async-signal-safe.
 *
 * Between two samples the host evicts most of them from the caches and the TLB. A walk would take those
 * misses one at a time, but most of a stack stays the same, so prefetching can overlap them. */
#pragma once

#include <stdint.h>

enum {
    WARM_LIST_SIZE = 255
};

struct warm_list {
    uint64_t count;
    uint64_t addresses[WARM_LIST_SIZE];
};

static inline void warm_list_add(struct warm_list *list, uint64_t address)
{
    if (list->count < WARM_LIST_SIZE)
        list->addresses[list->count++] = address;
}

/* A prefetch does not fault, even if the address has been unmapped. */
static inline void warm_list_prefetch(const struct warm_list *list)
{
    for (uint64_t i = 0; i < list->count; i++)
        __builtin_prefetch((const void *)list->addresses[i], 0, 2);
}
