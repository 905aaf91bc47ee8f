/* A flat map from 64-bit keys to numbers other than 0. It indexes stack frames and samples, of which there
 * are millions: uthash would spend 56 bytes and an allocation on each. Zeroed, it is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct key_table {
    struct key_slot *slots;
    size_t count, capacity;
};

/* Returns 0 for a key that is not there. */
uint32_t key_table_get(const struct key_table *table, uint64_t key);

/* Where the key's number is, until the next call. It is 0 for a new key, and the caller then sets it. */
uint32_t *key_table_at(struct key_table *table, uint64_t key);

/* Empties the table, and keeps its memory. */
void key_table_clear(struct key_table *table);

/* Leaves the table empty and usable. */
void key_table_deinit(struct key_table *table);

/* An exact key for two numbers. */
static inline uint64_t key_of_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

/* A key for anything longer, by a hash that `seed` chains. Equal keys count as equal things: among a
 * million things, two collide once in 30 million runs. */
uint64_t key_of_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t key_of_text(const char *text, uint64_t seed);
#define KEY_OF_NUMBERS(...)                                                                                  \
    key_of_bytes((const uint64_t[]){__VA_ARGS__}, sizeof(const uint64_t[]){__VA_ARGS__}, 0)

/* Finds the key's item in an ARRAY that `table` indexes, or appends a zeroed one. */
#define KEYED_ITEM(table, array, key)                                                                        \
    ((array).items = grow_array((array).items, &(array).capacity, (array).count + 1, sizeof *(array).items), \
     &(array).items[key_table_index((table), (key), &(array).count)])
size_t key_table_index(struct key_table *table, uint64_t key, size_t *count);
