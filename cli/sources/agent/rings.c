#include "cli/sources/agent/rings.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "cli/sources/agent/idle_threads.h"
#include "cli/sources/agent/ring_owner.h"
#include "contract/record_sample.h"
#include "contract/record_types.h"
#include "contract/session_segment.h"
#include "symbolize/process/process_access.h"

#define SWEEP_INTERVAL SECOND
/* When rings run short, a thread that has been silent for this long loses its own. */
#define SILENCE_UNDER_PRESSURE (100 * MILLISECOND)

static uint32_t rings_ever_used(const struct rings *rings)
{
    uint32_t used = rings->session->rings_used;
    return used < rings->layout.count ? used : rings->layout.count;
}

void rings_define_owners(struct rings *rings)
{
    for (uint32_t i = 0; i < rings->layout.count; i++)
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
        reader->owner.stream = decoder_stream_open(rings->sink->decoder, process_access(reader->pid));
    if (!reader->owner.stream)
        return true;
    ring_owner_define(rings, reader);
    if (rings->sink->wall)
        wall_sampler_watch(rings->sink->wall, &reader->process, &reader->thread,
                           (uint32_t)reader->pid == reader->process.pid);
    return true;
}

static bool admit_sample(struct rings *rings, const struct ring_reader *reader, uint32_t size)
{
    struct record_sample *sample = rings->payload;
    if (rings->clock && !outside_clock_admits(rings->clock, &reader->thread, &sample->facts)) {
        missed_time_note_weight(rings->missed, reader->pid, reader->thread.tid, sample->facts.weight);
        return false;
    }
    uint64_t weight = sample->facts.weight;
    missed_time_note_sample(rings->missed, reader->pid, reader->thread.tid, sample, size);
    return sample->facts.weight || !weight;
}

static bool read_record(struct rings *rings, struct ring_reader *reader, struct record_header header)
{
    if (header.type == RECORD_PROCESS)
        return ring_owner_read_process(rings, reader, header.size);
    if (header.type == RECORD_THREAD)
        return read_thread(rings, reader, header.size);
    if (header.type == RECORD_LEAVING && reader->has_process && reader->process.epoch == rings->epoch)
        missed_time_note_leaving(rings->missed, reader->pid);
    if (!reader->owner.stream)
        return true;
    if (header.type == RECORD_SAMPLE && header.size >= sizeof(struct record_sample) &&
        !admit_sample(rings, reader, header.size))
        return true;
    return sink_take_record(rings->sink, &reader->owner, header, rings->payload);
}

static void collect_counts(struct rings *rings, uint32_t index)
{
    struct ring_reader *reader = rings->readers[index];
    struct ring_counts counts = reader->window->shared->counts;
    if (reader->owner.stream) {
        ring_counts_add(&rings->sink->news.counts, &counts, &reader->counted);
        missed_time_note_weight(rings->missed, reader->pid, reader->thread.tid,
                                counts.lost - reader->counted.lost);
    }
    reader->counted = counts;
}

/* It reads no more than a ringful beyond the backlog, so that one busy thread cannot starve the rest. */
static void drain_ring(struct rings *rings, uint32_t index, uint64_t now)
{
    struct ring_reader *reader = rings->readers[index];
    uint32_t capacity = reader->window->ring.capacity;
    spool_prepare_ring(rings->spool, index);
    uint64_t backlog = spool_backlog(rings->spool, index);
    struct record_header header;
    uint64_t bytes = 0;
    for (enum ring_status status;
         bytes < backlog + capacity &&
         (status = spool_read(rings->spool, index, &header, rings->payload)) != RING_EMPTY;) {
        bytes += status == RING_RECORD ? ring_span(header.size) : capacity;
        if (status == RING_CORRUPT || !read_record(rings, reader, header))
            rings->sink->news.damaged += reader->owner.stream != NULL;
    }
    if (bytes) {
        reader->last_active = now;
        collect_counts(rings, index);
    }
}

static enum lease_state lease_state_of(const struct rings *rings, uint32_t index)
{
    return *session_lease(rings->session, index) % LEASE_STATES;
}

static bool add_reader(struct rings *rings, uint32_t index, uint64_t now)
{
    const struct ring_window *window = spool_map_ring(rings->spool, index);
    if (!window) {
        atomic_fetch_or(&rings->session->problems, PROBLEM_NO_MEMORY);
        return false;
    }
    rings->readers[index] = allocate(1, sizeof(struct ring_reader));
    rings->readers[index]->window = window;
    rings->readers[index]->last_active = now;
    rings->in_use++;
    return true;
}

static void drop_reader(struct rings *rings, uint32_t index)
{
    if (rings->readers[index]->owner.stream)
        decoder_stream_close(rings->readers[index]->owner.stream);
    free(rings->readers[index]);
    rings->readers[index] = NULL;
    rings->in_use--;
}

static bool revoke_lease(_Atomic uint64_t *word, enum lease_state from)
{
    uint64_t lease = lease_in_state(*word, from);
    return atomic_compare_exchange_strong(word, &lease, lease_in_state(lease, LEASE_CLOSED));
}

/* A thread that is killed never returns its ring. */
static void sweep(struct rings *rings, uint64_t now)
{
    bool pressed = rings->in_use > rings->layout.count / 2;
    if (!pressed && now < rings->last_sweep + SWEEP_INTERVAL)
        return;
    rings->last_sweep = now;
    for (uint32_t i = 0; i < rings_ever_used(rings); i++) {
        const struct ring_reader *reader = rings->readers[i];
        _Atomic uint64_t *lease = session_lease(rings->session, i);
        if (!reader || reader->last_active == now)
            continue;
        if (pressed && now > reader->last_active + SILENCE_UNDER_PRESSURE && revoke_lease(lease, LEASE_IDLE))
            continue;
        if (ring_owner_has_ended(reader) && !revoke_lease(lease, LEASE_IDLE))
            revoke_lease(lease, LEASE_WRITING);
    }
}

void rings_drain(struct rings *rings, uint64_t now)
{
    bool closed[SESSION_MAX_RINGS];
    uint32_t used = rings_ever_used(rings);
    for (uint32_t i = 0; i < used; i++) {
        enum lease_state state = lease_state_of(rings, i);
        closed[i] = state == LEASE_CLOSED;
        if (state == LEASE_FREE)
            continue;
        if (rings->readers[i] || add_reader(rings, i, now))
            drain_ring(rings, i, now);
    }
    /* A process that has closed its ring may be waiting to exit, and can still be read. */
    sink_end_batch(rings->sink);
    for (uint32_t i = 0; i < used; i++) {
        if (closed[i] && rings->readers[i]) {
            collect_counts(rings, i);
            spool_free_ring(rings->spool, i);
            drop_reader(rings, i);
        }
    }
    sweep(rings, now);
}

static bool is_any_being_written(const struct rings *rings)
{
    for (uint32_t i = 0; i < rings_ever_used(rings); i++)
        if (lease_state_of(rings, i) == LEASE_WRITING &&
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
    for (uint32_t i = 0; i < rings->layout.count; i++)
        if (rings->readers[i])
            collect_counts(rings, i);
}

bool rings_have_streams(const struct rings *rings)
{
    for (uint32_t i = 0; i < rings->layout.count; i++)
        if (rings->readers[i] && rings->readers[i]->owner.stream)
            return true;
    return false;
}

/* The host gets the memory back, and the next recording, whose rings may have another size, finds zeros. */
static void clear_store(struct session *session)
{
    const struct store *store = session_store(session);
    size_t used = session->store_used;
    for (size_t offset = STORE_RINGS_OFFSET; offset < used && offset < store->size;
         offset += STORE_LEAST_RING_BYTES) {
        void *window = store_map(store, offset, STORE_LEAST_RING_BYTES);
        if (window && madvise(window, STORE_LEAST_RING_BYTES, MADV_REMOVE) != 0)
            memset(window, 0, STORE_LEAST_RING_BYTES);
        store_unmap(store, window, STORE_LEAST_RING_BYTES);
    }
}

static void free_all_rings(struct session *session)
{
    uint32_t used = session->rings_used;
    for (uint32_t i = 0; i < used && i < SESSION_MAX_RINGS; i++)
        revoke_lease(session_lease(session, i), LEASE_IDLE);
    clear_store(session);
    for (uint32_t i = 0; i < used && i < SESSION_MAX_RINGS; i++) {
        _Atomic uint64_t *lease = session_lease(session, i);
        if (*lease % LEASE_STATES == LEASE_CLOSED)
            *lease = lease_in_state(*lease, LEASE_FREE);
    }
}

void rings_init(struct rings *rings, struct sink *sink, struct session *session,
                const struct recording_settings *settings, uint32_t epoch, pid_t only_under)
{
    struct ring_layout layout = store_ring_layout(session_store(session), settings);
    *rings = (struct rings){.session = session,
                            .epoch = epoch,
                            .layout = layout,
                            .only_under = only_under,
                            .pid_namespace = pid_namespace_of(0),
                            .sink = sink,
                            .payload = allocate(1, layout.capacity)};
    rings->readers = allocate(rings->layout.count, sizeof(struct ring_reader *));
    free_all_rings(session);
    rings->spool = spool_create(session, &layout);
}

void rings_deinit(struct rings *rings)
{
    for (uint32_t i = 0; i < rings->layout.count; i++)
        if (rings->readers[i])
            drop_reader(rings, i);
    spool_destroy(rings->spool);
    free_all_rings(rings->session);
    free(rings->readers);
    free(rings->found_outside.items);
    free(rings->payload);
}
