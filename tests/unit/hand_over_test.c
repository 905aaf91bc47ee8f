/* Threads pass thread states, rings and entries for VMs to each other without a lock. x86-64 forgives a
 * missing barrier there and arm64 does not, so scripts/sanitize also runs this under TSan. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <sched.h>

#include "agent/sampler/lease.h"
#include "agent/sampler/thread_pool.h"
#include "agent/sampler/vm_table.h"
#include "cli/sources/agent/spool.h"
#include "contract/session_segment.h"

enum {
    THREADS = 3,
    ROUNDS = 300,
    RECORDS = 20,
    RECORD_NUMBER = 1000
};

static struct session *session;
static struct recording_settings settings = {.buffer_kilobytes = MIN_BUFFER_KILOBYTES};
static _Atomic unsigned working, faults;
static _Atomic uint64_t sum_written;

static void run_threads(void *(*work)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    working = THREADS;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)(i + 1)), 0);
    if (meanwhile)
        meanwhile();
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(faults, 0);
}

static void write_numbers(struct agent_thread *thread)
{
    for (uint64_t number = 1; number <= RECORDS; number++) {
        if (!lease_resume(thread))
            continue;
        if (ring_write(&thread->work->writer.ring, RECORD_NUMBER, &number, sizeof number))
            sum_written += number;
        thread->ring->counts.perf_signals++;
        lease_pause(thread);
    }
}

static void *be_short_threads(void *identity)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct agent_thread *thread = thread_pool_claim();
        thread->argument = identity;
        thread->session = session;
        thread->settings = settings;
        write_numbers(thread);
        sched_yield();
        faults += thread->argument != identity;
        lease_end(thread);
        thread_pool_release(thread);
    }
    working--;
    return NULL;
}

static uint64_t drain(struct spool *spool, uint32_t index)
{
    static uint64_t payload[MIN_BUFFER_KILOBYTES * 1024 / sizeof(uint64_t)];
    enum lease_state state = *session_lease(session, index) % LEASE_STATES;
    if (state == LEASE_FREE || !spool_map_ring(spool, index))
        return 0;
    uint64_t sum = 0;
    struct record_header header;
    while (spool_read(spool, index, &header, payload) == RING_RECORD)
        sum += header.type == RECORD_NUMBER ? payload[0] : 0;
    if (state == LEASE_CLOSED)
        spool_free_ring(spool, index);
    return sum;
}

static void be_recorder(void)
{
    struct ring_layout layout = store_ring_layout(session_store(session), &settings);
    struct spool *spool = spool_create(session, &layout);
    uint64_t sum = 0;
    for (bool is_last = false; !is_last; sched_yield()) {
        is_last = !working;
        for (uint32_t index = 0; index < session->rings_used; index++)
            sum += drain(spool, index);
    }
    spool_destroy(spool);
    faults += !sum || sum != sum_written;
}

static void rings_and_thread_states_are_reused_and_lose_nothing(void **state)
{
    (void)state;
    session = session_create(ORIGIN_API, SIGNAL_PROF);
    assert_non_null(session);
    /* TSan goes by addresses, so it must not see a ring through several windows. */
    struct store *store = session_store(session);
    store->start = mmap(NULL, store->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    store->is_mapped_whole = true;
    run_threads(be_short_threads, be_recorder);
    session_detach(session);
}

/* All threads use VMs whose entries compete for the same places. */
static void *open_and_close_vms(void *identity)
{
    vm_address global = (vm_address)identity << 32;
    while (vm_directory_window(global) != vm_directory_window(8))
        global += 8;
    for (int round = 0; round < ROUNDS; round++) {
        struct vm_entry *entry = vm_table_add(global);
        faults += entry->host_hook.count != 0;
        entry->host_hook.count = 1;
        sched_yield();
        faults += vm_table_find(global) != entry;
        vm_table_remove(entry);
    }
    return NULL;
}

static void entry_of_a_closed_vm_comes_clean_to_the_next(void **state)
{
    (void)state;
    run_threads(open_and_close_vms, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rings_and_thread_states_are_reused_and_lose_nothing),
                                       cmocka_unit_test(entry_of_a_closed_vm_comes_clean_to_the_next)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
