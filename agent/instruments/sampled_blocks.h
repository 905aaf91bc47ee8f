/* The sampled blocks that have not been freed, by address, for all threads and VMs. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "contract/vm_layout.h"

/* A block that has grown may have been sampled several times, and then has several of these. */
struct sampled_block {
    struct sampled_block *next; /* in its bucket, or in a list that was taken */
    LIST_ENTRY(sampled_block) among_all;
    const void *address;
    const void *context; /* the allocator's */
    vm_address global;   /* 0 if no Lua was running */
    uint64_t number;
    uint32_t recording_key;
    bool may_be_object; /* it has room for a header, and was never resized */
};

enum {
    SAMPLED_BLOCK_GRAIN_BITS = 8,
    SAMPLED_BLOCK_BUCKETS = 1 << 17
};

/* A bit for each bucket that is not empty. Unlike the buckets, it is small enough to stay in the cache. */
extern _Atomic uint64_t sampled_blocks_used[SAMPLED_BLOCK_BUCKETS / 64] __attribute__((visibility("hidden")));

/* Maps the buckets, once. Only after it has succeeded may an address be looked up. */
bool sampled_blocks_init(void);

/* Adjacent blocks map to the same cache line, because the collector frees them one after the other. */
static inline size_t sampled_blocks_index(const void *address)
{
    return ((uintptr_t)address >> SAMPLED_BLOCK_GRAIN_BITS) % SAMPLED_BLOCK_BUCKETS;
}

/* Takes no lock. This is all that nearly every free costs. */
static inline bool sampled_blocks_may_hold(const void *address)
{
    size_t index = sampled_blocks_index(address);
    return atomic_load_explicit(&sampled_blocks_used[index / 64], memory_order_relaxed) >> index % 64 & 1;
}

/* Removes the entries of an address, and returns them as a list. */
struct sampled_block *sampled_blocks_take(const void *address);
/* The same for those that `is_chosen` picks, which runs under the lock. */
struct sampled_block *sampled_blocks_take_if(bool (*is_chosen)(const struct sampled_block *, void *),
                                             void *argument);
void sampled_blocks_put(struct sampled_block *block, const void *address);

/* Frees the entries of any other recording, once for each recording. */
void sampled_blocks_keep_only(uint32_t key);
void sampled_blocks_after_fork(void);
