#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <math.h>

#include "inspect/luajit/value.h"

/* The bits are those of LuaJIT's lj_obj.h. */
static void integers_are_told_from_floats_and_from_nan_in_both_formats(void **state)
{
    (void)state;
    static const struct vm_layout wide = {.gc64 = true}, narrow = {.gc64 = false};
    const uint64_t one_and_a_half = 0x3ff8000000000000, not_a_number = 0xfff8000000000000;
    assert_true(value_as_number(&wide, 0xfff90000fffffff9) == -7);
    assert_true(value_as_number(&narrow, 0xfffefffffffffff9) == -7);
    assert_true(value_as_number(&wide, one_and_a_half) == 1.5);
    assert_true(value_as_number(&narrow, one_and_a_half) == 1.5);
    assert_true(isnan(value_as_number(&wide, not_a_number)));
    assert_true(isnan(value_as_number(&narrow, not_a_number)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_told_from_floats_and_from_nan_in_both_formats)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
