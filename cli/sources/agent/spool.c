#include "cli/sources/agent/spool.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

#include "base/allocate.h"
#include "contract/session_segment.h"

enum {
    /* A recorder this far behind will not catch up, so the rings may as well fill. */
    MAX_BACKLOG = 64 << 20,
    STACK_SIZE = 256 << 10,
    POPULATE_WRITE = 23, /* MADV_POPULATE_WRITE, of Linux 5.14 */
    BUSY_RING_BYTES = 8 << 10,
    MOST_POPULATED_BYTES = 1 << 20
};

/* A copy of a ring, of which only the part that was pending is touched. It is mapped, not allocated: malloc
 * would reserve 64 MB for the thread. */
struct ring_copy {
    struct ring_cursors cursors;
    struct ring_copy *prev, *next;
    uint64_t size;
    _Alignas(8) uint8_t data[];
};

struct spooled_ring {
    struct ring_window window;
    struct ring_copy *copies; /* the oldest first */
    uint64_t backlog;
    bool is_populated;
};

struct spool {
    struct session *session;
    struct ring_layout layout;
    pthread_t thread;
    bool tried_thread, has_thread;
    atomic_bool is_ending;
    pthread_mutex_t mutex; /* for what follows, and for the consumer's side of each ring */
    uint64_t backlog;
    struct spooled_ring rings[];
};

static bool map_ring(struct spool *spool, uint32_t index)
{
    struct ring_window *window = &spool->rings[index].window;
    if (!window->shared)
        *window = store_map_ring(session_store(spool->session), &spool->layout, index);
    return window->shared;
}

/* The handler is slowest when it is the first to touch a page of its ring, which the kernel must then find
 * and clear. The recorder does that for it, in a ring that is likely to fill. */
static void populate(struct spooled_ring *spooled)
{
    const struct ring *ring = &spooled->window.ring;
    size_t skipped = (uintptr_t)ring->data % (size_t)sysconf(_SC_PAGESIZE);
    spooled->is_populated = true;
    madvise(ring->data - skipped,
            ring->capacity < MOST_POPULATED_BYTES ? ring->capacity : MOST_POPULATED_BYTES, POPULATE_WRITE);
}

static void copy_if_filling(struct spool *spool, struct spooled_ring *spooled)
{
    const struct ring *ring = &spooled->window.ring;
    uint64_t written = atomic_load_explicit(&ring->cursors->written, memory_order_acquire);
    uint64_t consumed = atomic_load_explicit(&ring->cursors->consumed, memory_order_relaxed);
    uint64_t size = written - consumed;
    if (size < ring->capacity / 4 || size > ring->capacity || spool->backlog + size > MAX_BACKLOG)
        return;
    struct ring_copy *copy =
        mmap(NULL, sizeof *copy + ring->capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return;
    uint32_t start = ring_offset(ring, consumed);
    uint64_t before_end = size < ring->capacity - start ? size : ring->capacity - start;
    memcpy(copy->data + start, ring->data + start, before_end);
    memcpy(copy->data, ring->data, size - before_end);
    atomic_store_explicit(&ring->cursors->consumed, written, memory_order_release);
    copy->cursors.written = written;
    copy->cursors.consumed = consumed;
    copy->size = size;
    DL_APPEND(spooled->copies, copy);
    spooled->backlog += size;
    spool->backlog += size;
}

static void drop_oldest_copy(struct spool *spool, struct spooled_ring *spooled)
{
    struct ring_copy *copy = spooled->copies;
    DL_DELETE(spooled->copies, copy);
    spooled->backlog -= copy->size;
    spool->backlog -= copy->size;
    munmap(copy, sizeof *copy + spooled->window.ring.capacity);
}

static void *answer_doorbell(void *context)
{
    struct spool *spool = context;
    struct session *session = spool->session;
    for (uint32_t rung = session->doorbell; !spool->is_ending; rung = session->doorbell) {
        for (uint32_t i = 0; i < session->rings_used && i < spool->layout.count; i++) {
            pthread_mutex_lock(&spool->mutex);
            if (*session_lease(session, i) % LEASE_STATES != LEASE_FREE && map_ring(spool, i))
                copy_if_filling(spool, &spool->rings[i]);
            pthread_mutex_unlock(&spool->mutex);
        }
        /* A thread rings the doorbell again only when its ring has been read from. */
        session_sleep(&session->doorbell, rung, 200 * MILLISECOND);
    }
    return NULL;
}

/* Signals are for the recorder's main thread. If this thread cannot start, the main thread reads
 * the rings alone. */
static void start_thread(struct spool *spool)
{
    sigset_t all, old;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    spool->has_thread = pthread_create(&spool->thread, &attributes, answer_doorbell, spool) == 0;
    spool->tried_thread = true;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    pthread_attr_destroy(&attributes);
}

struct spool *spool_create(struct session *session, const struct ring_layout *layout)
{
    struct spool *spool = allocate(1, sizeof *spool + layout->count * sizeof *spool->rings);
    spool->session = session;
    spool->layout = *layout;
    pthread_mutex_init(&spool->mutex, NULL);
    return spool;
}

static void unmap_ring(struct spool *spool, struct spooled_ring *spooled)
{
    while (spooled->copies)
        drop_oldest_copy(spool, spooled);
    if (spooled->window.shared)
        store_unmap_ring(session_store(spool->session), &spooled->window);
}

void spool_destroy(struct spool *spool)
{
    spool->is_ending = true;
    if (spool->has_thread) {
        session_wake(&spool->session->doorbell);
        pthread_join(spool->thread, NULL);
    }
    for (uint32_t i = 0; i < spool->layout.count; i++)
        unmap_ring(spool, &spool->rings[i]);
    pthread_mutex_destroy(&spool->mutex);
    free(spool);
}

const struct ring_window *spool_map_ring(struct spool *spool, uint32_t index)
{
    /* Not before, so that the recorder has one thread when it forks the command. */
    if (!spool->tried_thread)
        start_thread(spool);
    pthread_mutex_lock(&spool->mutex);
    bool is_mapped = map_ring(spool, index);
    pthread_mutex_unlock(&spool->mutex);
    return is_mapped ? &spool->rings[index].window : NULL;
}

uint64_t spool_backlog(struct spool *spool, uint32_t index)
{
    pthread_mutex_lock(&spool->mutex);
    uint64_t backlog = spool->rings[index].backlog;
    pthread_mutex_unlock(&spool->mutex);
    return backlog;
}

void spool_prepare_ring(struct spool *spool, uint32_t index)
{
    struct spooled_ring *spooled = &spool->rings[index];
    if (!spooled->is_populated && (!index || spooled->window.ring.cursors->written > BUSY_RING_BYTES))
        populate(spooled);
}

enum ring_status spool_read(struct spool *spool, uint32_t index, struct record_header *header, void *payload)
{
    struct spooled_ring *spooled = &spool->rings[index];
    enum ring_status status = RING_EMPTY;
    pthread_mutex_lock(&spool->mutex);
    while (spooled->copies && status == RING_EMPTY) {
        struct ring copy = {&spooled->copies->cursors, spooled->copies->data, spooled->window.ring.capacity};
        status = ring_read(&copy, header, payload);
        if (status == RING_EMPTY)
            drop_oldest_copy(spool, spooled);
    }
    if (status == RING_EMPTY)
        status = ring_read(&spooled->window.ring, header, payload);
    pthread_mutex_unlock(&spool->mutex);
    return status;
}

void spool_free_ring(struct spool *spool, uint32_t index)
{
    pthread_mutex_lock(&spool->mutex);
    struct session_ring *ring = spool->rings[index].window.shared;
    ring->counts = (struct ring_counts){0};
    ring->cursors.written = 0;
    ring->cursors.consumed = 0;
    unmap_ring(spool, &spool->rings[index]);
    _Atomic uint64_t *lease = session_lease(spool->session, index);
    *lease = lease_in_state(*lease, LEASE_FREE);
    pthread_mutex_unlock(&spool->mutex);
}
