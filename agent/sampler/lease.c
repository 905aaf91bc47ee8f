#include "agent/sampler/lease.h"

#include <sys/prctl.h>

#include "agent/sampler/own_zones.h"
#include "agent/sampler/vm_table.h"
#include "agent/state/allowed_calls.h"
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

static bool move_lease(struct session_ring *ring, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong(&ring->lease, &from, to);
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

static void introduce(struct agent_thread *thread, struct ring ring)
{
    thread->writer.ring = ring;
    sample_writer_forget(&thread->writer);
    thread->listing.identity.epoch = thread->epoch;
    thread->listing.identity.zone_roots =
        (struct zone_roots){(vm_address)&thread_zones, (vm_address)&vm_directory};
    read_name(thread->listing.identity.name);
    thread->next_name_check = 0;
    ring_write(&ring, RECORD_PROCESS, &this_process.identity, sizeof this_process.identity);
    ring_write(&ring, RECORD_THREAD, &thread->listing.identity, sizeof thread->listing.identity);
    any_taken = true;
}

/* The lowest free ring is taken, so that few pages are ever touched. */
static bool lease_begin(struct agent_thread *thread)
{
    struct session *session = thread->session;
    uint32_t capacity = session_ring_capacity(&thread->settings);
    uint32_t count = session_ring_count(capacity);
    for (uint32_t index = 0; index < count; index++) {
        struct session_ring *ring = &session->rings[index];
        uint64_t seen = atomic_load_explicit(&ring->lease, memory_order_relaxed);
        uint64_t lease = seen + LEASE_STATES + LEASE_WRITING;
        if (seen % LEASE_STATES != LEASE_FREE || !move_lease(ring, seen, lease))
            continue;
        raise_to(&session->rings_used, index + 1);
        thread->ring = ring;
        thread->lease = lease;
        introduce(thread, session_ring_at(session, index, capacity));
        if (index % 16 == 15)
            session_wake(&session->doorbell); /* many threads come and go: rings want reclaiming */
        return true;
    }
    thread->ring = NULL;
    note_problem(PROBLEM_NO_FREE_RING);
    return false;
}

bool lease_resume(struct agent_thread *thread)
{
    if (thread->ring && move_lease(thread->ring, lease_in_state(thread->lease, LEASE_IDLE), thread->lease))
        return true;
    return lease_begin(thread);
}

/* The recorder drains at leisure, unless a ring gets a third full. */
void lease_pause(struct agent_thread *thread)
{
    const struct ring *ring = &thread->writer.ring;
    uint64_t written = atomic_load_explicit(&ring->cursors->written, memory_order_relaxed);
    uint64_t consumed = atomic_load_explicit(&ring->cursors->consumed, memory_order_relaxed);
    move_lease(thread->ring, thread->lease, lease_in_state(thread->lease, LEASE_IDLE));
    bool filling = written - consumed > ring->capacity / 3;
    if (filling && !thread->rang_doorbell)
        session_wake(&thread->session->doorbell);
    thread->rang_doorbell = filling;
}

void lease_end(struct agent_thread *thread)
{
    if (thread->ring)
        move_lease(thread->ring, lease_in_state(thread->lease, LEASE_IDLE),
                   lease_in_state(thread->lease, LEASE_CLOSED));
    thread->ring = NULL;
}

void lease_update_name(struct agent_thread *thread, uint64_t now)
{
    if (now < thread->next_name_check)
        return;
    /* A thread is mostly named just after it has begun. */
    uint64_t age = now - thread->listing.identity.birth;
    thread->next_name_check = now + (age < NAME_CHECK_INTERVAL ? age : NAME_CHECK_INTERVAL);
    struct record_thread renamed = thread->listing.identity;
    if (read_name(renamed.name) &&
        memcmp(renamed.name, thread->listing.identity.name, sizeof renamed.name) != 0 &&
        ring_write(&thread->writer.ring, RECORD_THREAD, &renamed, sizeof renamed))
        thread->listing.identity = renamed;
}
