/* Allocation outside the profiled process. Running out of memory ends ljprof with a message. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((returns_nonnull)) static inline void *allocated_or_exit(void *memory)
{
    if (!memory) {
        fputs("ljprof: out of memory: free some, or raise the limit (ulimit -v)\n", stderr);
        exit(1);
    }
    return memory;
}

/* The memory is zeroed. */
static inline void *allocate(size_t count, size_t size)
{
    return allocated_or_exit(calloc(count ? count : 1, size ? size : 1));
}

static inline void *reallocate(void *memory, size_t count, size_t size)
{
    return allocated_or_exit(reallocarray(memory, count ? count : 1, size ? size : 1));
}

/* The copy is followed by a NUL. */
static inline void *copy_bytes(const void *bytes, size_t size)
{
    char *copy = allocate(size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

static inline char *copy_text(const char *text)
{
    return allocated_or_exit(strdup(text));
}

__attribute__((format(printf, 1, 2))) static inline char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated_or_exit(length < 0 ? NULL : text);
}

/* Returns `items`, reallocated if necessary, with capacity for at least `needed`. New elements are zeroed. */
static inline void *grow_array(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t larger = *capacity * 2 > needed ? *capacity * 2 : needed;
    char *grown = reallocate(items, larger, size);
    memset(grown + *capacity * size, 0, (larger - *capacity) * size);
    *capacity = larger;
    return grown;
}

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
