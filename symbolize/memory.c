#include "symbolize/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("ljprof: out of memory: free some, or raise the limit (ulimit -v)\n", stderr);
        exit(1);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *copy_bytes(const void *bytes, size_t size)
{
    char *copy = allocate(size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *copy_text(const char *text)
{
    return checked(strdup(text));
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *grow_array(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t larger = *capacity * 2 > needed ? *capacity * 2 : needed;
    char *grown = reallocate(items, larger, size);
    memset(grown + *capacity * size, 0, (larger - *capacity) * size);
    *capacity = larger;
    return grown;
}
