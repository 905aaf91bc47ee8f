#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "agent/instruments/sample_points.h"

enum {
    INTERVAL = 1000
};

static uint64_t allocate_bytes(struct sample_points *points, int64_t size)
{
    points->until_next -= size;
    return sample_points_passed(points, INTERVAL) * INTERVAL;
}

static void the_total_is_never_off_by_a_whole_interval(void **state)
{
    (void)state;
    struct sample_points points;
    sample_points_init(&points, INTERVAL, 1);
    uint64_t truth = 0, weight = 0;
    for (int64_t i = 0; i < 100000; i++) {
        int64_t size = i % 97 ? i % 61 : i;
        truth += (uint64_t)size;
        weight += allocate_bytes(&points, size);
        assert_in_range(weight + INTERVAL, truth + 1, truth + 2 * INTERVAL - 1);
    }
}

static void the_first_bytes_of_a_short_thread_get_their_share(void **state)
{
    (void)state;
    uint64_t weight = 0;
    for (uint64_t thread = 0; thread < 100000; thread++) {
        struct sample_points points;
        sample_points_init(&points, INTERVAL, thread);
        weight += allocate_bytes(&points, 100);
    }
    assert_in_range(weight, 9600000, 10400000);
}

static void an_interval_of_one_counts_every_byte(void **state)
{
    (void)state;
    struct sample_points points;
    sample_points_init(&points, 1, 1);
    for (int64_t size = 0; size < 50; size++) {
        points.until_next -= size;
        assert_int_equal(sample_points_passed(&points, 1), size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_total_is_never_off_by_a_whole_interval),
        cmocka_unit_test(the_first_bytes_of_a_short_thread_get_their_share),
        cmocka_unit_test(an_interval_of_one_counts_every_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
