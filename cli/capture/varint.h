/* LEB128 numbers: a buffer to write them to, and the one bounds-checked cursor that reads a capture. */
#pragma once

#include "base/allocate.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    VARINT_MAX_SIZE = 10
};

struct byte_buffer {
    uint8_t *data;
    size_t size, capacity;
};

static inline void buffer_reserve(struct byte_buffer *buffer, size_t more)
{
    if (!buffer->data || buffer->size + more > buffer->capacity)
        buffer->data = grow_array(buffer->data, &buffer->capacity, buffer->size + more, 1);
}

static inline void buffer_put_bytes(struct byte_buffer *buffer, const void *bytes, size_t size)
{
    if (!size)
        return;
    buffer_reserve(buffer, size);
    memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
}

static inline void buffer_put_varint(struct byte_buffer *buffer, uint64_t value)
{
    buffer_reserve(buffer, VARINT_MAX_SIZE);
    for (; value >= 0x80; value >>= 7)
        buffer->data[buffer->size++] = (uint8_t)(value | 0x80);
    buffer->data[buffer->size++] = (uint8_t)value;
}

static inline void buffer_put_sized(struct byte_buffer *buffer, const void *bytes, size_t size)
{
    buffer_put_varint(buffer, size);
    buffer_put_bytes(buffer, bytes, size);
}

/* Maps a difference to a number that is small when the difference is near zero. */
static inline uint64_t zigzag_encode(uint64_t difference)
{
    return (difference << 1) ^ (0 - (difference >> 63));
}

static inline uint64_t zigzag_decode(uint64_t value)
{
    return (value >> 1) ^ (0 - (value & 1));
}

/* At its end a cursor yields zeros, which is how absent fields read. A value cut short sets `broken`. */
struct cursor {
    const uint8_t *next;
    size_t left;
    bool broken;
};

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    if (!cursor->left)
        return 0;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left; shift += 7) {
        uint8_t byte = *cursor->next++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    *cursor = (struct cursor){.broken = true};
    return 0;
}

/* Takes a size and that many bytes. */
static inline struct cursor cursor_sized(struct cursor *cursor)
{
    uint64_t size = cursor_varint(cursor);
    if (size > cursor->left) {
        *cursor = (struct cursor){.broken = true};
        return *cursor;
    }
    struct cursor part = {.next = cursor->next, .left = size};
    if (size) {
        cursor->next += size;
        cursor->left -= size;
    }
    return part;
}
