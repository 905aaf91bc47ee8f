#include "agent/instruments/sampled_blocks.h"

#include <stdlib.h>
#include <string.h>

#include "agent/instruments/spin_lock.h"
#include "agent/state/pages.h"

#define TABLE_SIZE (SAMPLED_BLOCK_BUCKETS * sizeof(void *))

_Atomic uint64_t sampled_blocks_used[SAMPLED_BLOCK_BUCKETS / 64];

static struct sampled_block **sampled_blocks;

static struct spin_lock lock;
static LIST_HEAD(, sampled_block) all_blocks;
static _Atomic uint32_t kept_recording_key;

bool sampled_blocks_init(void)
{
    spin_lock_acquire(&lock);
    if (!sampled_blocks)
        sampled_blocks = pages_map(TABLE_SIZE);
    spin_lock_release(&lock);
    return sampled_blocks != NULL;
}

static struct sampled_block **bucket_of(const void *address)
{
    return &sampled_blocks[sampled_blocks_index(address)];
}

static void update_used(const void *address)
{
    size_t index = sampled_blocks_index(address);
    uint64_t bit = UINT64_C(1) << index % 64;
    if (sampled_blocks[index])
        sampled_blocks_used[index / 64] |= bit;
    else
        sampled_blocks_used[index / 64] &= ~bit;
}

static void move_to_list(struct sampled_block *block, struct sampled_block **list)
{
    struct sampled_block **link = bucket_of(block->address);
    while (*link != block)
        link = &(*link)->next;
    *link = block->next;
    update_used(block->address);
    LIST_REMOVE(block, among_all);
    block->next = *list;
    *list = block;
}

struct sampled_block *sampled_blocks_take(const void *address)
{
    struct sampled_block *taken = NULL;
    spin_lock_acquire(&lock);
    for (struct sampled_block *next, *block = *bucket_of(address); block; block = next) {
        next = block->next;
        if (block->address == address)
            move_to_list(block, &taken);
    }
    spin_lock_release(&lock);
    return taken;
}

struct sampled_block *sampled_blocks_take_if(bool (*is_chosen)(const struct sampled_block *, void *),
                                             void *argument)
{
    struct sampled_block *taken = NULL;
    spin_lock_acquire(&lock);
    for (struct sampled_block *next, *block = LIST_FIRST(&all_blocks); block; block = next) {
        next = LIST_NEXT(block, among_all);
        if (is_chosen(block, argument))
            move_to_list(block, &taken);
    }
    spin_lock_release(&lock);
    return taken;
}

void sampled_blocks_put(struct sampled_block *block, const void *address)
{
    struct sampled_block **bucket = bucket_of(address);
    spin_lock_acquire(&lock);
    block->address = address;
    block->next = *bucket;
    *bucket = block;
    update_used(address);
    LIST_INSERT_HEAD(&all_blocks, block, among_all);
    spin_lock_release(&lock);
}

void sampled_blocks_keep_only(uint32_t key)
{
    if (kept_recording_key == key)
        return;
    struct sampled_block *stale = NULL;
    spin_lock_acquire(&lock);
    while (kept_recording_key != key && !LIST_EMPTY(&all_blocks))
        move_to_list(LIST_FIRST(&all_blocks), &stale);
    kept_recording_key = key;
    spin_lock_release(&lock);
    for (struct sampled_block *next; stale; stale = next) {
        next = stale->next; /* NOLINT(clang-analyzer-unix.Malloc): it takes one block to be moved twice */
        free(stale);
    }
}

void sampled_blocks_after_fork(void)
{
    if (!spin_lock_try(&lock)) {
        /* Another thread was changing the table at the fork, so start with an empty one. */
        LIST_INIT(&all_blocks);
        memset(sampled_blocks_used, 0, sizeof sampled_blocks_used);
        if (sampled_blocks)
            memset(sampled_blocks, 0, TABLE_SIZE);
    }
    spin_lock_release(&lock);
}
