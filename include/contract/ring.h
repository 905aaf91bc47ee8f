/* A queue of records from one thread of the host to the recorder: one producer, one consumer, no lock.
 * All of it is async-signal-safe. Neither side trusts what the other wrote. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/page.h"

/* Both count bytes from the start, and never wrap. */
struct ring_cursors {
    _Alignas(64) _Atomic uint64_t written;
    _Alignas(64) _Atomic uint64_t consumed;
};

/* One side's private view. The capacity is a power of two. */
struct ring {
    struct ring_cursors *cursors;
    uint8_t *data;
    uint32_t capacity;
};

/* A record is this header and `size` bytes, padded to 8. It never wraps: padding fills the ring's end. */
struct record_header {
    uint32_t type;
    uint32_t size;
};

enum {
    RING_PADDING = 0
};

static inline uint64_t ring_span(uint32_t size)
{
    return sizeof(struct record_header) + (((uint64_t)size + 7) & ~UINT64_C(7));
}

/* The largest payload that is sure to fit once the ring has been drained. */
static inline uint32_t ring_largest_payload(const struct ring *ring)
{
    return ring->capacity / 2 - (uint32_t)sizeof(struct record_header);
}

/* For the producer. */
static inline uint64_t ring_used(const struct ring *ring)
{
    return atomic_load_explicit(&ring->cursors->written, memory_order_relaxed) -
           atomic_load_explicit(&ring->cursors->consumed, memory_order_relaxed);
}

static inline uint32_t ring_offset(const struct ring *ring, uint64_t cursor)
{
    return (uint32_t)cursor & (ring->capacity - 1) & ~7U;
}

static inline void ring_commit(const struct ring *ring, uint32_t type, uint32_t size)
{
    uint64_t written = atomic_load_explicit(&ring->cursors->written, memory_order_relaxed);
    struct record_header header = {type, size};
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it takes a full ring for one without data */
    memcpy(ring->data + ring_offset(ring, written), &header, sizeof header);
    atomic_store_explicit(&ring->cursors->written, written + ring_span(size), memory_order_release);
}

/* A write to a page that this process has yet to map takes a fault for that page alone. A read has the kernel
 * map its neighbours too, if the recorder has allocated them. */
static inline void ring_map_by_reading(const struct ring *ring, uint32_t offset, uint64_t span)
{
    const volatile uint8_t *bytes = ring->data + offset;
    for (uint64_t at = 0; at < span; at += SMALLEST_PAGE)
        (void)bytes[at];
    (void)bytes[span - 1];
}

/* Returns room for a payload of up to `size` bytes, aligned to 8, or NULL if the ring is full.
 * Nothing is visible until ring_commit, which may give a smaller size. A reservation may be abandoned. */
static inline void *ring_reserve(const struct ring *ring, uint32_t size)
{
    uint64_t written = atomic_load_explicit(&ring->cursors->written, memory_order_relaxed);
    uint64_t used = written - atomic_load_explicit(&ring->cursors->consumed, memory_order_acquire);
    uint32_t offset = ring_offset(ring, written);
    uint32_t padding = ring_span(size) > ring->capacity - offset ? ring->capacity - offset : 0;
    if (used > ring->capacity || padding + ring_span(size) > ring->capacity - used)
        return NULL;
    if (padding) {
        ring_commit(ring, RING_PADDING, padding - (uint32_t)sizeof(struct record_header));
        offset = 0;
    }
    if (written < ring->capacity)
        ring_map_by_reading(ring, offset, ring_span(size));
    return ring->data + offset + sizeof(struct record_header);
}

static inline bool ring_write(const struct ring *ring, uint32_t type, const void *payload, uint32_t size)
{
    void *room = ring_reserve(ring, size);
    if (!room)
        return false;
    memcpy(room, payload, size);
    ring_commit(ring, type, size);
    return true;
}

enum ring_status {
    RING_RECORD,
    RING_EMPTY,
    RING_CORRUPT /* what was pending has been skipped */
};

/* Copies the next record out, so that the producer cannot change it while it is decoded.
 * `payload` has room for the ring's capacity. */
static inline enum ring_status ring_read(const struct ring *ring, struct record_header *header, void *payload)
{
    uint64_t written = atomic_load_explicit(&ring->cursors->written, memory_order_acquire);
    uint64_t consumed = atomic_load_explicit(&ring->cursors->consumed, memory_order_relaxed);
    enum ring_status status = RING_EMPTY;
    while (consumed != written && status == RING_EMPTY) {
        uint32_t offset = ring_offset(ring, consumed);
        memcpy(header, ring->data + offset, sizeof *header);
        uint64_t span = ring_span(header->size);
        if (written - consumed > ring->capacity || span > written - consumed ||
            span > ring->capacity - offset) {
            status = RING_CORRUPT;
            span = written - consumed;
        } else if (header->type != RING_PADDING) {
            memcpy(payload, ring->data + offset + sizeof *header, header->size);
            status = RING_RECORD;
        }
        consumed += span;
        atomic_store_explicit(&ring->cursors->consumed, consumed, memory_order_release);
    }
    return status;
}
