#include "cli/sources/agent/rings.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "cli/sources/agent/idle_threads.h"
#include "cli/sources/agent/ring_owner.h"
#include "contract/record_sample.h"
#include "contract/record_types.h"
#include "contract/session_segment.h"

#define SWEEP_INTERVAL SECOND
/* When rings run short, a thread that has been silent for this long loses its own. */
#define SILENCE_UNDER_PRESSURE (100 * MILLISECOND)

static uint32_t rings_ever_used(const struct rings *rings)
{
    uint32_t used = rings->session->rings_used;
    return used < rings->count ? used : rings->count;
}

void rings_define_owners(struct rings *rings)
{
    for (uint32_t i = 0; i < rings->count; i++)
        if (rings->readers[i] && rings->readers[i]->owner.stream)
            ring_owner_define(rings, rings->readers[i]);
    for (size_t i = 0; i < rings->found_outside.count; i++)
        ring_owner_define(rings, &rings->found_outside.items[i]);
}

static void watch_thread(void *context, const struct record_process *process,
                         const struct record_thread *thread)
{
    struct rings *rings = context;
    struct ring_reader *owner = ARRAY_PUSH(rings->found_outside);
    *owner = (struct ring_reader){.process = *process, .thread = *thread, .pid = (pid_t)process->pid};
    ring_owner_define(rings, owner);
    wall_sampler_watch(rings->sink->wall, process, thread, true);
}

void rings_watch_idle_threads(struct rings *rings, pid_t root)
{
    rings->found_outside.count = 0;
    if (rings->sink->wall)
        visit_agent_threads(rings->session, root, watch_thread, rings);
}

static bool read_thread(const struct rings *rings, struct ring_reader *reader, uint32_t size)
{
    if (size != sizeof reader->thread || !reader->has_process)
        return false;
    memcpy(&reader->thread, rings->payload, size);
    reader->thread.name[THREAD_NAME_SIZE - 1] = '\0';
    if (!reader->owner.stream && ring_owner_is_wanted(rings, reader))
        reader->owner.stream = decoder_stream_open(rings->sink->decoder, reader->pid);
    if (!reader->owner.stream)
        return true;
    ring_owner_define(rings, reader);
    if (rings->sink->wall)
        wall_sampler_watch(rings->sink->wall, &reader->process, &reader->thread,
                           (uint32_t)reader->pid == reader->process.pid);
    return true;
}

static bool read_record(struct rings *rings, struct ring_reader *reader, struct record_header header)
{
    if (header.type == RECORD_PROCESS)
        return ring_owner_read_process(rings, reader, header.size);
    if (header.type == RECORD_THREAD)
        return read_thread(rings, reader, header.size);
    return !reader->owner.stream || sink_take_record(rings->sink, &reader->owner, header, rings->payload);
}

static void collect_counts(struct rings *rings, uint32_t index)
{
    struct ring_reader *reader = rings->readers[index];
    struct ring_counts counts = rings->session->rings[index].counts;
    if (reader->owner.stream)
        ring_counts_add(&rings->sink->news.counts, &counts, &reader->counted);
    reader->counted = counts;
}

/* It reads no more than a ringful, so that one busy thread cannot starve the rest. */
static void drain_ring(struct rings *rings, uint32_t index, uint64_t now)
{
    struct ring_reader *reader = rings->readers[index];
    struct ring ring = session_ring_at(rings->session, index, rings->capacity);
    struct record_header header;
    uint64_t bytes = 0;
    for (enum ring_status status;
         bytes < ring.capacity && (status = ring_read(&ring, &header, rings->payload)) != RING_EMPTY;) {
        bytes += status == RING_RECORD ? ring_span(header.size) : ring.capacity;
        if (status == RING_CORRUPT || !read_record(rings, reader, header))
            rings->sink->news.damaged += reader->owner.stream != NULL;
    }
    if (bytes) {
        reader->last_active = now;
        collect_counts(rings, index);
    }
}

static void free_ring(struct session_ring *ring)
{
    ring->counts = (struct ring_counts){0};
    ring->cursors.written = 0;
    ring->cursors.consumed = 0;
    ring->lease = lease_in_state(ring->lease, LEASE_FREE);
}

static void drop_reader(struct rings *rings, uint32_t index)
{
    collect_counts(rings, index);
    if (rings->readers[index]->owner.stream)
        decoder_stream_close(rings->readers[index]->owner.stream);
    free(rings->readers[index]);
    rings->readers[index] = NULL;
    rings->in_use--;
}

static bool revoke_lease(struct session_ring *ring, enum lease_state from)
{
    uint64_t lease = lease_in_state(ring->lease, from);
    return atomic_compare_exchange_strong(&ring->lease, &lease, lease_in_state(lease, LEASE_CLOSED));
}

/* A thread that is killed gives nothing back. */
static void sweep(struct rings *rings, uint64_t now)
{
    bool pressed = rings->in_use > rings->count / 2;
    if (!pressed && now < rings->last_sweep + SWEEP_INTERVAL)
        return;
    rings->last_sweep = now;
    for (uint32_t i = 0; i < rings_ever_used(rings); i++) {
        const struct ring_reader *reader = rings->readers[i];
        struct session_ring *ring = &rings->session->rings[i];
        if (!reader || reader->last_active == now)
            continue;
        if (pressed && now > reader->last_active + SILENCE_UNDER_PRESSURE && revoke_lease(ring, LEASE_IDLE))
            continue;
        if (ring_owner_has_ended(reader) && !revoke_lease(ring, LEASE_IDLE))
            revoke_lease(ring, LEASE_WRITING);
    }
}

void rings_drain(struct rings *rings, uint64_t now)
{
    bool closed[SESSION_MAX_RINGS];
    uint32_t used = rings_ever_used(rings);
    for (uint32_t i = 0; i < used; i++) {
        enum lease_state state = rings->session->rings[i].lease % LEASE_STATES;
        closed[i] = state == LEASE_CLOSED;
        if (state == LEASE_FREE)
            continue;
        if (!rings->readers[i]) {
            rings->readers[i] = allocate(1, sizeof(struct ring_reader));
            rings->readers[i]->last_active = now;
            rings->in_use++;
        }
        drain_ring(rings, i, now);
    }
    /* A process that has closed its ring may be waiting to exit, and can still be read. */
    sink_end_batch(rings->sink);
    for (uint32_t i = 0; i < used; i++) {
        if (closed[i]) {
            drop_reader(rings, i);
            free_ring(&rings->session->rings[i]);
        }
    }
    sweep(rings, now);
}

static bool is_any_being_written(const struct rings *rings)
{
    for (uint32_t i = 0; i < rings_ever_used(rings); i++)
        if (rings->session->rings[i].lease % LEASE_STATES == LEASE_WRITING &&
            !(rings->readers[i] && ring_owner_has_ended(rings->readers[i])))
            return true;
    return false;
}

void rings_drain_last(struct rings *rings)
{
    enum {
        TRIES = 200
    };
    struct timespec pause = to_timespec(MILLISECOND);
    for (int i = 0; i < TRIES && is_any_being_written(rings); i++)
        nanosleep(&pause, NULL);
    rings_drain(rings, monotonic_now());
    for (uint32_t i = 0; i < rings->count; i++)
        if (rings->readers[i])
            collect_counts(rings, i);
}

bool rings_have_streams(const struct rings *rings)
{
    for (uint32_t i = 0; i < rings->count; i++)
        if (rings->readers[i] && rings->readers[i]->owner.stream)
            return true;
    return false;
}

static void free_all_rings(struct session *session)
{
    uint32_t used = session->rings_used;
    for (uint32_t i = 0; i < used && i < SESSION_MAX_RINGS; i++) {
        struct session_ring *ring = &session->rings[i];
        revoke_lease(ring, LEASE_IDLE);
        if (ring->lease % LEASE_STATES == LEASE_CLOSED)
            free_ring(ring);
    }
}

void rings_init(struct rings *rings, struct sink *sink, struct session *session,
                const struct recording_settings *settings, uint32_t epoch, pid_t only_under)
{
    uint32_t capacity = session_ring_capacity(settings);
    *rings = (struct rings){.session = session,
                            .epoch = epoch,
                            .capacity = capacity,
                            .count = session_ring_count(capacity),
                            .only_under = only_under,
                            .pid_namespace = pid_namespace_of(0),
                            .sink = sink,
                            .payload = allocate(1, capacity)};
    rings->readers = allocate(rings->count, sizeof(struct ring_reader *));
    free_all_rings(session);
}

void rings_deinit(struct rings *rings)
{
    for (uint32_t i = 0; i < rings->count; i++)
        if (rings->readers[i])
            drop_reader(rings, i);
    free_all_rings(rings->session);
    /* The host gets the memory back. */
    madvise(rings->session->ring_bytes, sizeof rings->session->ring_bytes, MADV_REMOVE);
    free(rings->readers);
    free(rings->found_outside.items);
    free(rings->payload);
}
