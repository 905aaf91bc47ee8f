/* The store of a session: the builds, and then the rings. All of this is async-signal-safe.
 *
 * A process keeps one page of the store mapped, and makes windows onto the rest from that page with mremap.
 * That needs no descriptor and no permission, so it still works after setuid. What is not in a window counts
 * toward neither 'ulimit -v' nor mlockall. */
#pragma once

#include <sys/mman.h>

#include "contract/session.h"

enum {
    STORE_RINGS_OFFSET = 2 << 20,
    STORE_LEAST_RING_BYTES = 2 << 20,
    STORE_MOST_RING_BYTES = 128 << 20,
    STORE_LONGEST_STEP = 2 << 20
};
_Static_assert(SESSION_MAX_BUILDS * sizeof(struct stored_build) <= STORE_RINGS_OFFSET, "the builds fit");

/* A process's own mapping of the store. This struct is in a private page just below the session. */
struct store {
    uint8_t *start;
    size_t size, page_size;
    bool is_mapped_whole; /* where mremap cannot make a second mapping */
};

static inline struct store *session_store(struct session *session)
{
    return (struct store *)session - 1;
}

static inline uint8_t *map_again(uint8_t *page, size_t size)
{
    long mapped = syscall(SYS_mremap, page, 0L, size, (long)MREMAP_MAYMOVE, 0L);
    return mapped == -1 ? NULL : (uint8_t *)mapped;
}

/* Returns a window onto these bytes, or NULL. A new mapping must start at a page that is mapped already, so a
 * distant one is reached in steps, which are shorter where address space is scarce. */
static inline void *store_map(const struct store *store, size_t offset, size_t size)
{
    if (offset + size > store->size)
        return NULL;
    if (store->is_mapped_whole)
        return store->start + offset;
    size_t page_size = store->page_size;
    size_t distance = offset - offset % page_size;
    uint8_t *page = store->start;
    for (size_t step = STORE_LONGEST_STEP; distance && step >= page_size;) {
        size_t length = step < distance ? step : distance;
        uint8_t *span = map_again(page, length + page_size);
        if (!span) {
            step /= 2;
            continue;
        }
        syscall(SYS_munmap, span, length);
        if (page != store->start)
            syscall(SYS_munmap, page, page_size);
        page = span + length;
        distance -= length;
    }
    uint8_t *window = distance ? NULL : map_again(page, offset % page_size + size);
    if (page != store->start)
        syscall(SYS_munmap, page, page_size);
    return window ? window + offset % page_size : NULL;
}

static inline void store_unmap(const struct store *store, void *window, size_t size)
{
    size_t skipped = (uintptr_t)window % store->page_size;
    if (window && !store->is_mapped_whole)
        syscall(SYS_munmap, (uint8_t *)window - skipped, skipped + size);
}

static inline struct stored_build *store_map_build(struct session *session, size_t index)
{
    return store_map(session_store(session), index * sizeof(struct stored_build),
                     sizeof(struct stored_build));
}

static inline void store_unmap_build(struct session *session, struct stored_build *build)
{
    store_unmap(session_store(session), build, sizeof *build);
}

/* Half of the space holds rings of the requested capacity. The other half holds smaller rings. Those
 * are leased only when hundreds of threads are busy, and then each thread has little CPU time to
 * fill its ring. */
struct ring_layout {
    uint32_t capacity, small_capacity;
    uint32_t large_count, count;
};

static inline size_t ring_size(uint32_t capacity)
{
    return sizeof(struct session_ring) + capacity;
}

static inline struct ring_layout store_ring_layout(const struct store *store,
                                                   const struct recording_settings *settings)
{
    size_t half = (store->size - STORE_RINGS_OFFSET) / 2;
    uint32_t least = MIN_BUFFER_KILOBYTES * 1024;
    struct ring_layout layout = {.capacity = least};
    while (layout.capacity / 1024 < settings->buffer_kilobytes &&
           layout.capacity / 1024 < MAX_BUFFER_KILOBYTES && ring_size(2 * layout.capacity) <= half)
        layout.capacity *= 2;
    layout.small_capacity = layout.capacity / 4 > least ? layout.capacity / 4 : least;
    layout.large_count = (uint32_t)(half / ring_size(layout.capacity));
    size_t rest = 2 * half - layout.large_count * ring_size(layout.capacity);
    size_t count = layout.large_count + rest / ring_size(layout.small_capacity);
    layout.count = count < SESSION_MAX_RINGS ? (uint32_t)count : SESSION_MAX_RINGS;
    return layout;
}

static inline uint32_t ring_layout_capacity(const struct ring_layout *layout, uint32_t index)
{
    return index < layout->large_count ? layout->capacity : layout->small_capacity;
}

static inline size_t ring_layout_offset(const struct ring_layout *layout, uint32_t index)
{
    uint32_t large = index < layout->large_count ? index : layout->large_count;
    return STORE_RINGS_OFFSET + large * ring_size(layout->capacity) +
           (index - large) * ring_size(layout->small_capacity);
}

/* One ring as this process has mapped it. */
struct ring_window {
    struct session_ring *shared; /* NULL if nothing is mapped */
    struct ring ring;
};

static inline struct ring_window store_map_ring(const struct store *store, const struct ring_layout *layout,
                                                uint32_t index)
{
    uint32_t capacity = ring_layout_capacity(layout, index);
    struct session_ring *shared = store_map(store, ring_layout_offset(layout, index), ring_size(capacity));
    return shared ? (struct ring_window){shared, {&shared->cursors, shared->data, capacity}}
                  : (struct ring_window){0};
}

static inline void store_unmap_ring(const struct store *store, struct ring_window *window)
{
    store_unmap(store, window->shared, ring_size(window->ring.capacity));
    *window = (struct ring_window){0};
}
