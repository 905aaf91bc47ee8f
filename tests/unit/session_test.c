#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/sources/tally.h"
#include "contract/option_text.h"
#include "contract/options.h"
#include "contract/session_segment.h"

static void rings_of_any_size_lie_apart_inside_the_session(void **state)
{
    (void)state;
    static const uint32_t sizes[] = {0, 4, 5, 16, 256, 1000, MAX_BUFFER_KILOBYTES, UINT32_MAX};
    for (size_t bytes = STORE_LEAST_RING_BYTES; bytes <= STORE_MOST_RING_BYTES; bytes *= 2) {
        struct store store = {.size = STORE_RINGS_OFFSET + bytes};
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            struct ring_layout layout =
                store_ring_layout(&store, &(struct recording_settings){.buffer_kilobytes = sizes[i]});
            size_t free_from = STORE_RINGS_OFFSET;
            assert_in_range(layout.count, 6, SESSION_MAX_RINGS);
            for (uint32_t index = 0; index < layout.count; index++) {
                uint32_t capacity = ring_layout_capacity(&layout, index);
                assert_true(ring_layout_offset(&layout, index) >= free_from);
                assert_int_equal(capacity & (capacity - 1), 0);
                assert_in_range(capacity, MIN_BUFFER_KILOBYTES * 1024, layout.capacity);
                free_from = ring_layout_offset(&layout, index) + ring_size(capacity);
            }
            assert_true(free_from <= store.size);
        }
    }
}

static void a_window_shows_the_bytes_at_its_offset(void **state)
{
    (void)state;
    struct session *session = session_create(ORIGIN_API, SIGNAL_PROF);
    assert_non_null(session);
    const struct store *store = session_store(session);
    assert_false(store->is_mapped_whole);
    uint8_t *whole = shmat(session->store_id, NULL, 0);
    const size_t offsets[] = {
        0, 100, 4095, STORE_LONGEST_STEP, 5 * STORE_LONGEST_STEP + 4097, store->size - 8};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        memcpy(whole + offsets[i], &offsets[i], sizeof offsets[i]);
        void *window = store_map(store, offsets[i], sizeof offsets[i]);
        assert_memory_equal(window, &offsets[i], sizeof offsets[i]);
        store_unmap(store, window, sizeof offsets[i]);
    }
    assert_null(store_map(store, store->size - 4, 8));
    shmdt(whole);
    int id = session->store_id;
    session_detach(session);
    assert_int_equal(segment_size(id), 0); /* no mapping is left over */
}

static void a_session_of_another_contract_is_refused(void **state)
{
    (void)state;
    struct session *session = session_create(ORIGIN_PAUSED, SIGNAL_PROF);
    session->magic++;
    assert_null(session_attach(session->id));
    assert_int_equal(errno, EPROTO);
    session_detach(session);
}

static void a_token_joins_its_own_session_only_while_that_lasts(void **state)
{
    (void)state;
    char token[SESSION_TOKEN_SIZE];
    struct session *session = session_create(ORIGIN_RECORD, SIGNAL_PROF);
    session_token(session, token);
    struct session *joined = session_join(token);
    assert_non_null(joined);
    joined->programs = 7;
    assert_int_equal(session->programs, 7);
    session_detach(joined);

    session->cookie++;
    assert_null(session_join(token));
    session->cookie--;
    session_detach(session);
    assert_null(session_join(token));
    assert_null(session_join(""));
    assert_null(session_join("r-1-0"));
}

static void handler_percentiles_are_within_a_bucket_of_the_truth(void **state)
{
    (void)state;
    struct ring_counts counts = {0};
    for (uint64_t nanoseconds = 10; nanoseconds <= 10000; nanoseconds += 10)
        counts.handler_times[handler_time_bucket(nanoseconds)]++;
    assert_int_equal(handler_calls(&counts), 1000);
    assert_in_range(handler_percentile(&counts, 0.5), 4900, 5100);
    assert_in_range(handler_percentile(&counts, 0.99), 9500, 10300);
    assert_int_equal(handler_time_bucket(UINT64_MAX), HANDLER_TIME_BUCKETS - 1);
}

/* The agent hands its options to a recorder as text. */
static void every_option_reads_back_what_was_set(void **state)
{
    (void)state;
    static struct recording_options options;
    struct option_error error;
    char value[OPTION_TEXT_SIZE];
    for (const struct recording_option *option = recording_option_table; option->name; option++) {
        static const char *const examples[] = {[RECORDING_FLAG] = "1",
                                               [RECORDING_INTEGER] = "4096",
                                               [RECORDING_NUMBER] = "12.050",
                                               [RECORDING_TEXT] = "a b",
                                               [RECORDING_FILE] = "-x"};
        const char *given =
            option->kind == RECORDING_CHOICE ? strrchr(option->value, '|') + 1 : examples[option->kind];
        assert_true(recording_option_set(&options, option, option->name, given, &error));
        assert_false(recording_option_set(&options, option, option->name, "", &error));
        assert_true(recording_option_get(&options, option, value));
        assert_string_equal(value, given);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_of_any_size_lie_apart_inside_the_session),
        cmocka_unit_test(a_window_shows_the_bytes_at_its_offset),
        cmocka_unit_test(a_session_of_another_contract_is_refused),
        cmocka_unit_test(a_token_joins_its_own_session_only_while_that_lasts),
        cmocka_unit_test(handler_percentiles_are_within_a_bucket_of_the_truth),
        cmocka_unit_test(every_option_reads_back_what_was_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
