/* Allocation outside the profiled process. Running out of memory ends ljprof with a message. */
#pragma once

#include <stddef.h>

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL. */
void *copy_bytes(const void *bytes, size_t size) __attribute__((malloc, returns_nonnull));
char *copy_text(const char *text) __attribute__((malloc, returns_nonnull));
char *format_text(const char *format, ...) __attribute__((malloc, returns_nonnull, format(printf, 1, 2)));

/* Returns `items`, moved if need be, with room for at least `needed`. New room is zeroed. */
void *grow_array(void *items, size_t *capacity, size_t needed, size_t size) __attribute__((returns_nonnull));

/* A growable array: ARRAY(struct row) rows = {0}; *ARRAY_PUSH(rows) = row; free(rows.items); */
#define ARRAY(type)                                                                                          \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t count, capacity;                                                                              \
    }
#define ARRAY_PUSH(array)                                                                                    \
    ((array).items = grow_array((array).items, &(array).capacity, (array).count + 1, sizeof *(array).items), \
     &(array).items[(array).count++])

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
