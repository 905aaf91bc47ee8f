/* A list of numbers for the page, packed small. cli/viewer/page/profile.js unpacks it. */
#pragma once

#include "cli/capture/varint.h"

#include <jansson.h>

/* Zeroed, it is empty. */
struct column {
    bool differences; /* each number is stored as its distance from the one before */
    size_t count;
    uint64_t last;
    struct byte_buffer bytes;
};

static inline void column_add(struct column *column, uint64_t value)
{
    buffer_put_varint(&column->bytes, column->differences ? zigzag_encode(value - column->last) : value);
    column->last = value;
    column->count++;
}

/* Returns {count, differences, data}, with the varints gzipped and in base64, and frees the column. */
json_t *column_finish(struct column *column);
