/* Holds the quick reader of unwind tables to libunwind, all over the C library and LuaJIT. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <stdlib.h>

#include "inspect/unwind/cache.h"
#include "inspect/unwind/library.h"
#include "inspect/unwind/plain_rule.h"

static struct target target;
static struct reader reader;

static void assert_same_rule(const struct unwind_rule *plain, const struct unwind_rule *expected)
{
    assert_int_equal(plain->kind, expected->kind);
    assert_int_equal(plain->cfa_base, expected->cfa_base);
    assert_int_equal(plain->cfa_offset, expected->cfa_offset);
    assert_int_equal(plain->cfa_in_memory, expected->cfa_in_memory);
    assert_int_equal(plain->throws, expected->throws);
    assert_int_equal(plain->function_offset, expected->function_offset);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        assert_int_equal(plain->saved[i].base, expected->saved[i].base);
        assert_int_equal(plain->saved[i].offset, expected->saved[i].offset);
        assert_int_equal(plain->saved[i].in_memory, expected->saved[i].in_memory);
        assert_int_equal(plain->plainly_saved >> i & 1,
                         expected->saved[i].in_memory && !returns_through_register(expected));
    }
}

static void compare_module(vm_address inside)
{
    struct loaded_module module;
    unsigned plain_count = 0, library_count = 0;
    assert_true(target.find_module(&target, inside, &module));
    for (vm_address pc = module.start; pc < module.end; pc += 23) {
        struct unwind_rule plain, expected = {0};
        assert_true(unwind_rule_derive_by_library(&module, &reader, pc, &expected));
        library_count += expected.kind == UNWIND_TO_CALLER;
        if (plain_rule_read(&reader, module.eh_frame_header, pc, &plain)) {
            plain_count++;
            assert_same_rule(&plain, &expected);
        }
    }
    assert_in_range(library_count, 10000, UINT32_MAX);
    assert_in_range(plain_count, library_count * 95 / 100, library_count);
}

static void rules_of_the_c_library_are_libunwinds(void **state)
{
    (void)state;
    compare_module((vm_address)getloadavg);
}

static void rules_of_luajit_are_libunwinds(void **state)
{
    (void)state;
    compare_module((vm_address)luaL_newstate);
}

static void a_rule_taken_from_a_neighbour_is_the_instructions_own(void **state)
{
    (void)state;
    static struct unwind_cache cache;
    struct loaded_module module;
    assert_true(target.find_module(&target, (vm_address)getloadavg, &module));
    const vm_address block = 4096, stride = 1237;
    unsigned extended_count = 0;
    for (vm_address start = module.start; start + block <= module.end; start += 8 * block) {
        for (vm_address i = 0; i < block; i++) {
            vm_address pc = start + i * stride % block;
            const struct unwind_rule *rule = unwind_cache_find_interrupted(&cache, &target, &reader, pc);
            if (rule != &cache.extended)
                continue;
            struct unwind_rule own;
            assert_true(unwind_rule_derive(&target, &reader, pc, &own));
            assert_same_rule(rule, &own);
            extended_count++;
        }
    }
    assert_in_range(extended_count, 10000, UINT32_MAX);
}

static int set_up(void **state)
{
    (void)state;
    target_init_self(&target);
    reader_init_self(&reader, true);
    return unwind_library_load(NULL) != NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_of_the_c_library_are_libunwinds),
        cmocka_unit_test(rules_of_luajit_are_libunwinds),
        cmocka_unit_test(a_rule_taken_from_a_neighbour_is_the_instructions_own),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
