#include "agent/sampler/lease.h"

#include <sys/prctl.h>

#include "agent/sampler/own_zones.h"
#include "agent/sampler/vm_table.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/pages.h"
#include "contract/zones.h"

#define NAME_CHECK_INTERVAL (200 * MILLISECOND)

static _Atomic bool any_taken;

bool lease_any_taken(void)
{
    return any_taken;
}

void lease_after_fork(void)
{
    any_taken = false;
}

static bool move_lease(_Atomic uint64_t *word, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong(word, &from, to);
}

static bool read_name(char name[THREAD_NAME_SIZE])
{
    return calls_are_allowed(CALLS_CONTROL) && syscall(SYS_prctl, PR_GET_NAME, name, 0L, 0L, 0L) == 0;
}

static void raise_to(_Atomic uint32_t *value, uint32_t least)
{
    uint32_t seen = atomic_load(value);
    while (seen < least && !atomic_compare_exchange_weak(value, &seen, least))
        continue;
}

/* Samples would meet the pages of the hash tables one by one, with two faults for each. A process's first
 * lease is usually its announcement, which is made outside the handler. Later threads may never be busy, and
 * so get pages only as they need them. */
static void touch_tables(struct thread_work *work)
{
    pages_touch(&work->walker, offsetof(struct walker, unwind_cache.entries[UNWIND_CACHE_ENTRIES / 8]));
    pages_touch(&work->writer, offsetof(struct sample_writer, frames));
}

static void introduce(struct agent_thread *thread, struct ring ring, bool with_thread)
{
    if (!any_taken)
        touch_tables(thread->work);
    thread->work->writer.ring = ring;
    sample_writer_forget(&thread->work->writer);
    thread->listing.identity.epoch = thread->epoch;
    thread->listing.identity.zone_roots =
        (struct zone_roots){(vm_address)&thread_zones, (vm_address)&vm_directory};
    read_name(thread->listing.identity.name);
    thread->next_name_check = 0;
    ring_write(&ring, RECORD_PROCESS, &this_process.identity, sizeof this_process.identity);
    if (with_thread)
        ring_write(&ring, RECORD_THREAD, &thread->listing.identity, sizeof thread->listing.identity);
    any_taken = true;
}

void lease_abandon(struct agent_thread *thread)
{
    /* Clear the pointer first, or the child of a fork in between would unmap whatever is mapped
     * there by then. */
    struct session_ring *ring = thread->ring;
    thread->ring = NULL;
    if (ring)
        store_unmap(&thread->store, ring, ring_size(thread->ring_capacity));
}

static bool open_ring(struct agent_thread *thread, const struct ring_layout *layout, uint32_t index,
                      bool with_thread)
{
    struct session *session = thread->session;
    thread->store = *session_store(session);
    raise_to(&session->rings_used, index + 1);
    struct ring_window window = store_map_ring(&thread->store, layout, index);
    if (!window.shared) {
        move_lease(thread->lease_word, thread->lease, lease_in_state(thread->lease, LEASE_CLOSED));
        note_problem(PROBLEM_NO_MEMORY);
        return false;
    }
    raise_to(&session->store_used, (uint32_t)ring_layout_offset(layout, index + 1));
    thread->ring_capacity = window.ring.capacity;
    atomic_thread_fence(memory_order_release);
    thread->ring = window.shared;
    introduce(thread, window.ring, with_thread);
    if (index % 16 == 15)
        session_wake(&session->doorbell); /* many short threads: have their rings reclaimed */
    return true;
}

/* The lowest free ring is taken, so that few pages are ever touched. */
static bool lease_begin(struct agent_thread *thread, bool with_thread)
{
    struct session *session = thread->session;
    struct ring_layout layout = store_ring_layout(session_store(session), &thread->settings);
    lease_abandon(thread);
    if (!agent_thread_prepare_work(thread))
        return false;
    for (uint32_t index = 0; index < layout.count; index++) {
        thread->lease_word = session_lease(session, index);
        uint64_t seen = atomic_load_explicit(thread->lease_word, memory_order_relaxed);
        thread->lease = seen + LEASE_STATES + LEASE_WRITING;
        if (seen % LEASE_STATES == LEASE_FREE && move_lease(thread->lease_word, seen, thread->lease))
            return open_ring(thread, &layout, index, with_thread);
    }
    note_problem(PROBLEM_NO_FREE_RING);
    return false;
}

bool lease_resume(struct agent_thread *thread)
{
    if (thread->ring &&
        move_lease(thread->lease_word, lease_in_state(thread->lease, LEASE_IDLE), thread->lease))
        return true;
    return lease_begin(thread, true);
}

/* The recorder drains on its own schedule. Wake it early if the ring is a third full. */
void lease_pause(struct agent_thread *thread)
{
    const struct ring *ring = &thread->work->writer.ring;
    uint64_t written = atomic_load_explicit(&ring->cursors->written, memory_order_relaxed);
    uint64_t consumed = atomic_load_explicit(&ring->cursors->consumed, memory_order_relaxed);
    move_lease(thread->lease_word, thread->lease, lease_in_state(thread->lease, LEASE_IDLE));
    /* Large records can fill it again before a sample has seen it drained. */
    uint64_t mark = written - consumed > ring->capacity / 3 ? consumed + 1 : 0;
    if (mark && mark != thread->rang_at)
        session_wake(&thread->session->doorbell);
    thread->rang_at = mark;
}

void lease_end(struct agent_thread *thread)
{
    if (thread->ring)
        move_lease(thread->lease_word, lease_in_state(thread->lease, LEASE_IDLE),
                   lease_in_state(thread->lease, LEASE_CLOSED));
    lease_abandon(thread);
}

void lease_announce_process(struct agent_thread *thread, bool is_leaving)
{
    if (thread->ring || !lease_begin(thread, false))
        return;
    if (is_leaving)
        ring_write(&thread->work->writer.ring, RECORD_LEAVING, "", 0);
    lease_pause(thread);
    lease_end(thread);
}

void lease_update_name(struct agent_thread *thread, uint64_t now)
{
    if (now < thread->next_name_check)
        return;
    /* Threads are usually named just after they start, so check young ones more often. */
    uint64_t age = now - thread->listing.identity.birth;
    thread->next_name_check = now + (age < NAME_CHECK_INTERVAL ? age : NAME_CHECK_INTERVAL);
    struct record_thread renamed = thread->listing.identity;
    if (read_name(renamed.name) &&
        memcmp(renamed.name, thread->listing.identity.name, sizeof renamed.name) != 0 &&
        ring_write(&thread->work->writer.ring, RECORD_THREAD, &renamed, sizeof renamed))
        thread->listing.identity = renamed;
}
