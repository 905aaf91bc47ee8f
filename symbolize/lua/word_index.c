#include "symbolize/lua/word_index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct word_index {
    ARRAY(struct word_use) uses; /* sorted */
};

static uint32_t hash_word(const char *word, size_t size)
{
    return (uint32_t)XXH3_64bits(word, size);
}

static void add_words(struct word_index *index, uint32_t function, const char *at, const char *end)
{
    for (; at < end; at++) {
        const char *word = at;
        while (at < end && is_word_byte(*at))
            at++;
        if (at > word)
            *ARRAY_PUSH(index->uses) = (struct word_use){hash_word(word, (size_t)(at - word)), function};
    }
}

/* Adds a function and those inside it, which follow it. Returns the next function after them. */
static uint32_t add_function(struct word_index *index, const struct outline *outline, uint32_t function)
{
    const struct outline_function *functions = outline->functions.items;
    const char *at = functions[function].start, *end = functions[function].end;
    uint32_t next = function + 1;
    while (next < outline->functions.count && functions[next].start < end) {
        add_words(index, function, at, functions[next].start);
        at = functions[next].end;
        next = add_function(index, outline, next);
    }
    add_words(index, function, at, end);
    return next;
}

static int compare_uses(const void *left, const void *right)
{
    const struct word_use *a = left, *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

struct word_index *word_index_create(const struct outline *outline)
{
    struct word_index *index = allocate(1, sizeof *index);
    for (uint32_t function = 0; function < outline->functions.count;)
        function = add_function(index, outline, function);
    struct word_use *uses = index->uses.items;
    if (!uses)
        return index;
    qsort(uses, index->uses.count, sizeof *uses, compare_uses);
    size_t kept = 1;
    for (size_t i = 1; i < index->uses.count; i++)
        if (compare_uses(&uses[i], &uses[kept - 1]))
            uses[kept++] = uses[i];
    index->uses.items = reallocate(uses, kept, sizeof *uses);
    index->uses.count = index->uses.capacity = kept;
    return index;
}

void word_index_free(struct word_index *index)
{
    if (index)
        free(index->uses.items);
    free(index);
}

static size_t count_below(const struct word_index *index, uint64_t hash)
{
    size_t low = 0, high = index->uses.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->uses.items[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t word_index_find(const struct word_index *index, const char *word, const struct word_use **uses)
{
    uint64_t hash = hash_word(word, strlen(word));
    size_t first = count_below(index, hash), count = count_below(index, hash + 1) - first;
    *uses = count ? index->uses.items + first : NULL;
    return count;
}
