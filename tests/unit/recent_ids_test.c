#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/capture/recent_ids.h"

/* Returns whether the key had to be defined. */
static bool use(struct recent_ids *ids, uint32_t key, unsigned most_doublings)
{
    uint32_t *id = recent_ids_at(ids, key, most_doublings);
    bool is_new = !*id;
    if (is_new)
        *id = key + 1;
    assert_int_equal(*id, key + 1);
    return is_new;
}

static size_t slots_of(const struct recent_ids *ids)
{
    return ids->newer.capacity + ids->older.capacity;
}

static void endless_new_keys_take_no_more_memory_and_displace_no_busy_key(void **state)
{
    (void)state;
    struct recent_ids ids = {0};
    for (uint32_t i = 0; i < 1000000; i++) {
        assert_true(use(&ids, 100 + i, 5));
        assert_int_equal(use(&ids, i % 100, 5), i < 100);
    }
    assert_int_equal(slots_of(&ids), 2 * 16384);
    recent_ids_deinit(&ids);
}

/* Returns how many of the last 100,000 uses defined their key. */
static size_t use_at_random(struct recent_ids *ids, uint32_t key_count, unsigned most_doublings)
{
    size_t defined = 0;
    for (uint32_t left = 1500000; left--;)
        defined += use(ids, (uint32_t)(KEY_OF_NUMBERS(left) % key_count), most_doublings) && left < 100000;
    return defined;
}

static void many_recurring_keys_come_to_be_remembered(void **state)
{
    (void)state;
    struct recent_ids ids = {0};
    assert_in_range(use_at_random(&ids, 100000, 5), 0, 10);
    recent_ids_deinit(&ids);
}

static void memory_stops_at_its_bound(void **state)
{
    (void)state;
    struct recent_ids ids = {0};
    use_at_random(&ids, 100000, 1);
    assert_int_equal(slots_of(&ids), 4 * 16384);
    recent_ids_deinit(&ids);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endless_new_keys_take_no_more_memory_and_displace_no_busy_key),
        cmocka_unit_test(many_recurring_keys_come_to_be_remembered),
        cmocka_unit_test(memory_stops_at_its_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
