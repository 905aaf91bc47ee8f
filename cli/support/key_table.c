#include "cli/support/key_table.h"

#include "base/allocate.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The key is split in halves so that an entry takes 12 bytes. */
struct key_slot {
    uint32_t high, low, value;
};

enum {
    FIRST_CAPACITY = 16
};

static struct key_slot *find_slot(const struct key_table *table, uint64_t key)
{
    size_t mask = table->capacity - 1;
    for (size_t index = XXH3_64bits(&key, sizeof key) & mask;; index = (index + 1) & mask) {
        struct key_slot *slot = &table->slots[index];
        if (!slot->value || key_of_pair(slot->high, slot->low) == key)
            return slot;
    }
}

static void grow(struct key_table *table)
{
    struct key_table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    table->slots = allocate(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value)
            *find_slot(table, key_of_pair(old.slots[i].high, old.slots[i].low)) = old.slots[i];
    }
    free(old.slots);
}

uint32_t key_table_get(const struct key_table *table, uint64_t key)
{
    return table->capacity ? find_slot(table, key)->value : 0;
}

uint32_t *key_table_at(struct key_table *table, uint64_t key)
{
    if (table->count >= table->capacity / 4 * 3)
        grow(table);
    struct key_slot *slot = find_slot(table, key);
    if (!slot->value) {
        *slot = (struct key_slot){.high = (uint32_t)(key >> 32), .low = (uint32_t)key};
        table->count++;
    }
    return &slot->value;
}

size_t key_table_index(struct key_table *table, uint64_t key, size_t *count)
{
    uint32_t *number = key_table_at(table, key);
    if (!*number)
        *number = (uint32_t)(*count += 1);
    return *number - 1;
}

void key_table_clear(struct key_table *table)
{
    if (table->count)
        memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

void key_table_deinit(struct key_table *table)
{
    free(table->slots);
    *table = (struct key_table){0};
}

uint64_t key_of_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(size ? bytes : "", size, seed);
}

uint64_t key_of_text(const char *text, uint64_t seed)
{
    return key_of_bytes(text, strlen(text), seed);
}
