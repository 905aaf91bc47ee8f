/* What arm64 needs beyond its unwind tables. This program signs its return addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "inspect/unwind/arch/arm64/way_out.h"
#include "inspect/unwind/library.h"
#include "inspect/unwind/plain_rule.h"
#include "inspect/walk/walker.h"

static struct target target;
static struct walker walker;
static struct stack stack;

/* Between a store and its row in the table, a value is in both places. */
static bool agree_on(const struct unwind_rule *found, const struct unwind_rule *listed, int index)
{
    return !found->saved[index].in_memory || !listed->saved[index].in_memory ||
           found->saved[index].offset == listed->saved[index].offset;
}

static void compare_module(vm_address inside)
{
    struct loaded_module module;
    unsigned listed_count = 0, found_count = 0, misplaced_count = 0;
    assert_true(target.find_module(&target, inside, &module));
    for (vm_address pc = module.start; pc < module.end; pc += 52) {
        struct unwind_rule listed, found = {0};
        if (!plain_rule_read(&walker.reader, module.eh_frame_header, pc, &listed))
            continue;
        rule_by_way_out(&walker.reader, pc, &found);
        listed_count++;
        if (found.kind != UNWIND_TO_CALLER)
            continue;
        found_count++;
        if (!agree_on(&found, &listed, SAVED_PC) ||
            (found.cfa_base == listed.cfa_base && found.cfa_offset != listed.cfa_offset))
            fail_msg("the code at %s+%#lx gives another caller than the table", module.path,
                     pc - module.start);
        for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
            misplaced_count += !agree_on(&found, &listed, i);
    }
    /* Past a call that never returns, the way may take a spilled variable for a saved register. */
    assert_in_range(misplaced_count, 0, found_count / 1000);
    assert_in_range(listed_count, 5000, UINT32_MAX);
    assert_in_range(found_count, listed_count * 85 / 100, listed_count);
}

static void the_way_to_a_return_gives_the_rules_that_the_tables_do(void **state)
{
    (void)state;
    compare_module((vm_address)getloadavg);
    compare_module((vm_address)luaL_newstate);
}

/* All that the kernel tells of a blocked thread. */
static struct registers blocked;

__attribute__((noinline)) static void leaf(void)
{
    __asm__ volatile("mov %0, sp\nadr %1, ."
                     : "=r"(blocked.value[REGISTER_SP]), "=r"(blocked.value[REGISTER_PC]));
    blocked.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
}

__attribute__((noinline)) static vm_address walk_from_leaf(void)
{
    leaf();
    walker_walk(&walker, &blocked, STACKS_MIXED, &stack);
    return (vm_address)__builtin_return_address(0);
}

static void a_blocked_leaf_gets_its_callers_without_the_link_register(void **state)
{
    (void)state;
    vm_address return_address = walk_from_leaf();
    assert_in_range(stack.count, 5, 20);
    for (uint32_t i = 0; i < stack.count; i++)
        assert_int_equal(stack.frames[i].kind, FRAME_NATIVE);
    assert_in_range(stack.frames[1].address, (vm_address)walk_from_leaf, (vm_address)walk_from_leaf + 64);
    assert_int_equal(stack.frames[2].address, return_address - 1);
}

static void a_signature_is_taken_off_a_return_address(void **state)
{
    (void)state;
    unsigned signed_count = 0;
    for (vm_address address = (vm_address)leaf; address < (vm_address)leaf + 64; address += 4) {
        register uint64_t link __asm__("x30") = address;
        __asm__("hint #25" : "+r"(link)); /* PACIASP */
        uint64_t with_signature = link;
        signed_count += with_signature != address;
        assert_int_equal(without_signature(with_signature), address);
    }
    assert_int_equal(signed_count != 0, (getauxval(AT_HWCAP) & HWCAP_PACA) != 0);
}

static int set_up(void **state)
{
    (void)state;
    target_init_self(&target);
    walker_init(&walker, &target);
    reader_init_self(&walker.reader, true);
    return unwind_library_load(NULL) != NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_way_to_a_return_gives_the_rules_that_the_tables_do),
        cmocka_unit_test(a_blocked_leaf_gets_its_callers_without_the_link_register),
        cmocka_unit_test(a_signature_is_taken_off_a_return_address),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
