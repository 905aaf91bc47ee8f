/* Prototypes on their way from a VM through a ring. */
#include <stdio.h>
#include <stdlib.h>

#include "base/allocate.h"
#include "symbolize/lua/hot_spots.h"
#include "tests/names/live_vm.h"

static struct prototype *top_prototype(struct live_vm *vm)
{
    return live_vm_prototype(vm, live_vm_top_prototype(vm));
}

static void a_prototype_is_sent_once(void **state)
{
    struct live_vm *vm = *state;
    live_vm_load(vm, "local a = 1\nprint(a)", "@once.lua");
    prototype_release(top_prototype(vm));
    assert_int_equal(live_vm_define(vm, live_vm_top_prototype(vm), &(struct sample_frame){0}),
                     DEFINITION_READY);
    assert_null(live_vm_receive(vm));
}

static void another_chunk_at_the_same_address_is_sent(void **state)
{
    struct live_vm *vm = *state;
    vm_address previous = 0;
    int reused = 0;
    for (int i = 0; i < 300; i++) {
        char name[128];
        snprintf(name, sizeof name,
                 "@a/long/path/where/only/%03d/differs/from/all/the/other/chunks/of/its/kind.lua", i);
        live_vm_load(vm, "return 1", name);
        vm_address address = live_vm_top_prototype(vm);
        reused += address == previous;
        previous = address;
        assert_int_equal(live_vm_define(vm, address, &(struct sample_frame){0}), DEFINITION_READY);
        struct prototype *prototype = live_vm_receive(vm);
        assert_non_null(prototype);
        assert_string_equal(prototype->chunk_name, name);
        prototype_release(prototype);
        lua_pop(vm->lua, 1);
        lua_gc(vm->lua, LUA_GCCOLLECT, 0);
    }
    assert_true(reused > 30);
}

static void a_full_ring_leaves_the_definition_to_be_sent_again(void **state)
{
    struct live_vm *vm = *state;
    live_vm_load(vm, "return 1", "@late.lua");
    vm->cursors.written = vm->writer.ring.capacity;
    assert_int_equal(live_vm_define(vm, live_vm_top_prototype(vm), &(struct sample_frame){0}),
                     DEFINITION_RING_FULL);
    vm->cursors.consumed = vm->writer.ring.capacity;
    assert_int_equal(live_vm_define(vm, live_vm_top_prototype(vm), &(struct sample_frame){0}),
                     DEFINITION_READY);
    struct prototype *prototype = live_vm_receive(vm);
    assert_non_null(prototype);
    prototype_release(prototype);
}

static void a_prototype_too_large_for_the_ring_keeps_its_name_and_lines(void **state)
{
    struct live_vm *vm = *state;
    vm->writer.ring.capacity = 1024;
    live_vm_run(vm, "return loadstring(('x = 1\\n'):rep(1000), '@large.lua')");
    for (int sample = 0; sample < 2; sample++) {
        struct sample_frame frame = {.position = 2 * 700};
        assert_int_equal(live_vm_define(vm, live_vm_top_prototype(vm), &frame), DEFINITION_READY);
        assert_int_equal(frame.flags, FRAME_POSITION_IS_LINE);
        assert_int_equal(frame.position, 700);
    }
    struct prototype *prototype = live_vm_receive(vm);
    assert_string_equal(prototype->chunk_name, "@large.lua");
    assert_null(prototype->code);
    prototype_release(prototype);
}

static void what_is_no_prototype_fails(void **state)
{
    struct live_vm *vm = *state;
    assert_int_equal(live_vm_define(vm, 8, &(struct sample_frame){0}), DEFINITION_FAILED);
    assert_int_equal(live_vm_define(vm, vm->global, &(struct sample_frame){0}), DEFINITION_FAILED);
    assert_null(live_vm_receive(vm));
}

static void compiling_changes_neither_identity_nor_loops(void **state)
{
    struct live_vm *vm = *state;
    live_vm_run(vm, "return function(t)\n"
                    "  local x = 0\n"
                    "  for i = 1, 200 do x = x + i end\n"
                    "  for _, v in ipairs(t) do if v > 0 then x = x + v end end\n"
                    "  for _, v in pairs(t) do x = x + v end\n"
                    "  while x > 0 do x = x - 1 end\n"
                    "  repeat x = x + 1 until x > 200\n"
                    "end");
    struct prototype *before = top_prototype(vm);
    lua_pushvalue(vm->lua, -1);
    live_vm_run(vm, "local t = {} for i = 1, 500 do t[i] = i end return t");
    lua_call(vm->lua, 1, 0);
    assert_int_equal(live_vm_define(vm, before->shape.address, &(struct sample_frame){0}), DEFINITION_READY);
    struct prototype *after = live_vm_receive(vm);
    assert_non_null(after);
    assert_int_equal(before->identity, after->identity);

    size_t count, count_after;
    struct hot_spot *spots = find_hot_spots(before, &count);
    struct hot_spot *spots_after = find_hot_spots(after, &count_after);
    assert_int_equal(count, 6);
    assert_int_equal(count_after, 6);
    for (size_t i = 1; i < count; i++) {
        assert_int_equal(spots[i].status, HOT_SPOT_COUNTING);
        assert_int_equal(spots_after[i].status, HOT_SPOT_COMPILED);
        assert_int_equal(spots[i].first, spots_after[i].first);
        assert_int_equal(spots[i].last, spots_after[i].last);
        assert_int_equal(prototype_line(after, spots[i].first), i + 2);
        assert_int_equal(prototype_line(after, spots[i].last), i + 2);
    }
    free(spots);
    free(spots_after);
    prototype_release(before);
    prototype_release(after);
}

static void a_block_that_never_repeats_is_no_loop(void **state)
{
    static const uint32_t lines[][2] = {{2, 6}, {8, 8}, {8, 9}};
    struct live_vm *vm = *state;
    live_vm_run(vm, "return function(x)\n"
                    "  while x > 0 do\n"
                    "    repeat\n"
                    "      x = x - 1 if x == 5 then break end\n"
                    "    until true\n"
                    "  x = x - 1 end\n"
                    "  ::again::\n"
                    "  repeat x = x + 1 until x % 8 == 0\n"
                    "  if x > 200 then return end goto again\n"
                    "end");
    struct prototype *prototype = top_prototype(vm);
    size_t count;
    struct hot_spot *spots = find_hot_spots(prototype, &count);
    assert_int_equal(count, 1 + COUNT_OF(lines));
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(prototype_line(prototype, spots[1 + i].first), lines[i][0]);
        assert_int_equal(prototype_line(prototype, spots[1 + i].last), lines[i][1]);
    }
    free(spots);
    prototype_release(prototype);
}

static void equal_stripped_functions_are_told_apart_alike_in_every_load(void **state)
{
    struct live_vm *vm = *state;
    live_vm_run(vm, "code = string.dump(function() return function() return {1} end, function() return {1} "
                    "end end, true)");
    for (uint32_t i = 0; i < 4; i++) {
        live_vm_run(vm,
                    i % 2 ? "return kept[2]" : "kept = {loadstring(code, '@twins.lua')()} return kept[1]");
        struct prototype *prototype = top_prototype(vm);
        assert_int_equal(prototype->twin, i % 2);
        prototype_release(prototype);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_VM_TEST(a_prototype_is_sent_once),
        LIVE_VM_TEST(another_chunk_at_the_same_address_is_sent),
        LIVE_VM_TEST(a_full_ring_leaves_the_definition_to_be_sent_again),
        LIVE_VM_TEST(a_prototype_too_large_for_the_ring_keeps_its_name_and_lines),
        LIVE_VM_TEST(what_is_no_prototype_fails),
        LIVE_VM_TEST(compiling_changes_neither_identity_nor_loops),
        LIVE_VM_TEST(a_block_that_never_repeats_is_no_loop),
        LIVE_VM_TEST(equal_stripped_functions_are_told_apart_alike_in_every_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
