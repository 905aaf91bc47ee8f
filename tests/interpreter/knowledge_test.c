#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "symbolize/interpreter/knowledge.h"

enum {
    SOME_REGISTER = (REGISTER_BASE + 1) % REGISTER_COUNT
};

static struct knowledge in_a_handler(void)
{
    struct knowledge knowledge = {
        .reached = true, .kind = RULE_FRAMES, .function_slot = SLOT_INTACT, .link_slot = SLOT_INTACT};
    knowledge.places[REGISTER_BASE] = MEANS_BASE;
    knowledge.places[SOME_REGISTER] = MEANS_PC_AFTER;
    return knowledge;
}

static void first_path_is_taken_whole_and_the_same_again_changes_nothing(void **state)
{
    (void)state;
    struct knowledge merged = {0}, path = in_a_handler();
    assert_true(knowledge_merge(&merged, &path));
    assert_int_equal(place_of(&merged, MEANS_PC_AFTER), SOME_REGISTER);
    assert_false(knowledge_merge(&merged, &path));
}

static void merge_keeps_only_what_holds_on_both_paths(void **state)
{
    (void)state;
    struct knowledge merged = in_a_handler(), other = in_a_handler();
    other.places[SOME_REGISTER] = MEANS_THREAD;
    other.function_slot = SLOT_LOST;
    assert_true(knowledge_merge(&merged, &other));
    assert_int_equal(merged.places[REGISTER_BASE], MEANS_BASE);
    assert_int_equal(merged.places[SOME_REGISTER], MEANS_NOTHING);
    assert_int_equal(merged.function_slot, SLOT_LOST);
    assert_int_equal(knowledge_to_rule(&merged).pc_form, PC_UNKNOWN);
}

static void base_in_the_thread_beats_a_copy_that_a_moved_stack_leaves_stale(void **state)
{
    (void)state;
    struct knowledge knowledge = in_a_handler();
    knowledge.thread_has_base = true;
    assert_int_equal(knowledge_to_rule(&knowledge).base, REGISTER_BASE);
    knowledge.places[REGISTER_BASE] = MEANS_NOTHING;
    knowledge.places[SOME_REGISTER] = MEANS_BASE;
    assert_int_equal(knowledge_to_rule(&knowledge).base, SOURCE_THREAD);
    knowledge.thread_has_base = false;
    assert_int_equal(knowledge_to_rule(&knowledge).base, SOME_REGISTER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_path_is_taken_whole_and_the_same_again_changes_nothing),
        cmocka_unit_test(merge_keeps_only_what_holds_on_both_paths),
        cmocka_unit_test(base_in_the_thread_beats_a_copy_that_a_moved_stack_leaves_stale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
