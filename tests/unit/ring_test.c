#include "contract/ring.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    CAPACITY = 256,
    HEADER = sizeof(struct record_header),
    RACING_RECORDS = 5000,
};

struct fixture {
    struct ring_cursors cursors;
    _Alignas(8) uint8_t data[CAPACITY];
    struct ring ring;
    struct record_header header;
    uint8_t payload[CAPACITY];
};

static void fixture_init(struct fixture *fixture, uint64_t start)
{
    *fixture =
        (struct fixture){.cursors = {start, start}, .ring = {&fixture->cursors, fixture->data, CAPACITY}};
}

/* Every byte of a record is the low byte of its type. */
static bool put(struct fixture *fixture, uint32_t type, uint32_t size)
{
    uint8_t bytes[CAPACITY];
    memset(bytes, (uint8_t)type, sizeof bytes);
    return ring_write(&fixture->ring, type, bytes, size);
}

static enum ring_status take(struct fixture *fixture)
{
    return ring_read(&fixture->ring, &fixture->header, fixture->payload);
}

static void assert_taken(const struct fixture *fixture, uint32_t type, uint32_t size)
{
    assert_int_equal(fixture->header.type, type);
    assert_int_equal(fixture->header.size, size);
    for (uint32_t i = 0; i < size; i++)
        assert_int_equal(fixture->payload[i], (uint8_t)type);
}

static void assert_next(struct fixture *fixture, uint32_t type, uint32_t size)
{
    assert_int_equal(take(fixture), RING_RECORD);
    assert_taken(fixture, type, size);
}

static void any_size_up_to_the_largest_fits_an_empty_ring_wherever_it_stands(void **state)
{
    (void)state;
    struct fixture fixture;
    for (uint64_t start = 0; start < CAPACITY; start += 8) {
        fixture_init(&fixture, 0);
        for (uint32_t size = 0; size <= ring_largest_payload(&fixture.ring); size++) {
            fixture_init(&fixture, (UINT64_C(1) << 32) - CAPACITY + start);
            assert_true(put(&fixture, 7, size));
            assert_next(&fixture, 7, size);
            assert_int_equal(take(&fixture), RING_EMPTY);
        }
    }
}

static void full_ring_refuses_a_record_and_keeps_the_others(void **state)
{
    (void)state;
    struct fixture fixture;
    fixture_init(&fixture, 0);
    for (uint32_t type = 1; type <= 4; type++)
        assert_true(put(&fixture, type, CAPACITY / 4 - HEADER));
    assert_false(put(&fixture, 9, 0));
    assert_next(&fixture, 1, CAPACITY / 4 - HEADER);
    assert_false(put(&fixture, 9, CAPACITY / 4 - HEADER + 1));
    assert_true(put(&fixture, 5, CAPACITY / 4 - HEADER));
    for (uint32_t type = 2; type <= 5; type++)
        assert_next(&fixture, type, CAPACITY / 4 - HEADER);
    assert_null(ring_reserve(&fixture.ring, UINT32_MAX));
}

static void reservation_shows_only_as_far_as_it_is_committed(void **state)
{
    (void)state;
    struct fixture fixture;
    fixture_init(&fixture, CAPACITY - 16);
    assert_non_null(ring_reserve(&fixture.ring, 100));
    assert_int_equal(take(&fixture), RING_EMPTY);
    memset(ring_reserve(&fixture.ring, 100), 3, 100);
    ring_commit(&fixture.ring, 3, 10);
    assert_true(put(&fixture, 4, 1));
    assert_next(&fixture, 3, 10);
    assert_next(&fixture, 4, 1);
}

static void reader_skips_a_record_whose_size_lies_and_goes_on(void **state)
{
    (void)state;
    static const uint32_t lies[] = {17, CAPACITY, UINT32_MAX};
    struct fixture fixture;
    for (size_t i = 0; i < sizeof lies / sizeof *lies; i++) {
        fixture_init(&fixture, 0);
        assert_true(put(&fixture, 1, 16));
        memcpy(fixture.data + offsetof(struct record_header, size), &lies[i], sizeof *lies);
        assert_int_equal(take(&fixture), RING_CORRUPT);
        assert_true(put(&fixture, 2, 16));
        assert_next(&fixture, 2, 16);
    }
}

static void neither_side_follows_the_other_ones_wild_cursor(void **state)
{
    (void)state;
    struct fixture fixture;
    fixture_init(&fixture, 0);
    fixture.cursors.written = CAPACITY + 8;
    assert_int_equal(take(&fixture), RING_CORRUPT);
    assert_int_equal(take(&fixture), RING_EMPTY);

    fixture_init(&fixture, 0);
    fixture.cursors.consumed = 8;
    assert_false(put(&fixture, 1, 0));
}

static uint32_t racing_size(uint32_t type)
{
    return type * 37 % (CAPACITY / 2 - HEADER);
}

static void *produce(void *fixture)
{
    for (uint32_t type = 1; type <= RACING_RECORDS; type++)
        while (!put(fixture, type, racing_size(type)))
            sched_yield();
    return NULL;
}

/* scripts/sanitize runs this under ThreadSanitizer too, which checks the orders of the atomics. */
static void records_cross_between_threads_whole_and_in_order(void **state)
{
    (void)state;
    static struct fixture fixture;
    fixture_init(&fixture, 0);
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce, &fixture), 0);
    for (uint32_t type = 1; type <= RACING_RECORDS; type++) {
        enum ring_status status;
        while ((status = take(&fixture)) == RING_EMPTY)
            sched_yield();
        assert_int_equal(status, RING_RECORD);
        assert_taken(&fixture, type, racing_size(type));
    }
    pthread_join(producer, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_size_up_to_the_largest_fits_an_empty_ring_wherever_it_stands),
        cmocka_unit_test(full_ring_refuses_a_record_and_keeps_the_others),
        cmocka_unit_test(reservation_shows_only_as_far_as_it_is_committed),
        cmocka_unit_test(reader_skips_a_record_whose_size_lies_and_goes_on),
        cmocka_unit_test(neither_side_follows_the_other_ones_wild_cursor),
        cmocka_unit_test(records_cross_between_threads_whole_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
