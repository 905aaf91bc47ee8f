/* A made-up GC64 thread whose stack has just been copied and freed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspect/luajit/frame.h"
#include "inspect/walk/moved_stack.h"

enum {
    SLOTS = 48,
    BASE_SLOT = 4,
    LINK_TO_BOTTOM = 2 * 8 + LUA_FRAME_C,
    ALLOCATOR_WORDS = 6
};

struct thread {
    vm_address stack, max_stack, c_frame;
    uint32_t slot_count;
};

static const struct vm_layout layout = {
    .gc64 = 1,
    .thread = {.stack = offsetof(struct thread, stack),
               .max_stack = offsetof(struct thread, max_stack),
               .c_frame = offsetof(struct thread, c_frame)},
};

static uint64_t freed[SLOTS], copy[SLOTS], decoy[SLOTS];
static struct thread thread;

static int set_up(void **state)
{
    (void)state;
    thread = (struct thread){(vm_address)freed, (vm_address)&freed[SLOTS - 1], 0, SLOTS};
    for (uint64_t i = 0; i < SLOTS; i++) {
        copy[i] = i;
        freed[i] = i < ALLOCATOR_WORDS ? 0 : i;
    }
    copy[0] = decoy[0] = (vm_address)&thread;
    copy[BASE_SLOT - 1] = decoy[BASE_SLOT - 1] = LINK_TO_BOTTOM;
    return 0;
}

static vm_address base_found_by(const void *first_register, const void *second_register)
{
    static struct reader reader;
    static struct stack stack;
    static const uint64_t c_frame[1];
    reader_init_self(&reader, true);
    struct registers registers = {.value = {(vm_address)first_register, (vm_address)second_register}};
    struct walk walk = {.reader = &reader, .stack = &stack, .innermost = &registers};
    struct activation activation = {
        .layout = &layout, .c_frame = (vm_address)c_frame, .thread = (vm_address)&thread};
    return base_in_moved_stack(&walk, &activation, (vm_address)&freed[BASE_SLOT], 0);
}

static void the_copy_is_found_behind_other_memory_that_starts_like_it(void **state)
{
    (void)state;
    assert_int_equal(base_found_by(decoy, copy), (vm_address)&copy[BASE_SLOT]);
}

static void such_memory_is_not_taken_for_want_of_the_copy(void **state)
{
    (void)state;
    assert_int_equal(base_found_by(decoy, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_copy_is_found_behind_other_memory_that_starts_like_it),
        cmocka_unit_test(such_memory_is_not_taken_for_want_of_the_copy),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
