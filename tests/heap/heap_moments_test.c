/* A heap at the moments when it is hardest to read, in a VM with a host's own allocator. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "inspect/arch/registers.h"
#include "tests/heap/arena_vm.h"

static const uint8_t *const arena = (const uint8_t *)ARENA_ADDRESS;

static uint64_t bytes_under(const struct heap_paths *paths, const char *name)
{
    uint64_t bytes = 0;
    for (size_t i = 1; i < paths->paths.count; i++) {
        size_t at = i;
        while (at && strcmp(paths->paths.items[at].name, name) != 0)
            at = paths->paths.items[at].parent;
        for (size_t type = 0; at && type < OBJECT_NUMBER; type++)
            bytes += paths->paths.items[i].own.of_type[type].bytes;
    }
    return bytes;
}

static uint64_t collector_bytes(lua_State *lua)
{
    return (uint64_t)lua_gc(lua, LUA_GCCOUNT, 0) * 1024 + (uint64_t)lua_gc(lua, LUA_GCCOUNTB, 0);
}

static void every_byte_is_counted_at_every_step_of_the_collector(void **state)
{
    (void)state;
    lua_State *lua = arena_vm_open();
    lua_gc(lua, LUA_GCSTOP, 0);
    arena_vm_run(lua, EVERY_KIND_OF_OBJECT);
    lua_gc(lua, LUA_GCSETSTEPMUL, 40);
    uint64_t first_kept = 0;
    int steps = 0;
    for (int cycles = 0; cycles < 2; cycles += lua_gc(lua, LUA_GCSTEP, 0), steps++) {
        struct heap_paths paths;
        arena_find_paths(&paths, arena, arena_used(), (struct thread_words){0});
        assert_int_equal(paths.damage_count, 0);
        assert_int_equal(paths.counted_bytes, collector_bytes(lua));
        first_kept = first_kept ? first_kept : bytes_under(&paths, "list");
        assert_true(first_kept > 0);
        /* Once the chunk is freed, the names of its fields count here. */
        assert_in_range(bytes_under(&paths, "list"), first_kept, first_kept + 128);
        heap_paths_deinit(&paths);
    }
    assert_true(steps > 100);
    arena_vm_close(lua);
}

static void garbage_is_what_a_collection_frees(void **state)
{
    (void)state;
    lua_State *lua = arena_vm_open();
    struct heap_paths before, after;
    arena_vm_run(lua, "weak = setmetatable({}, {__mode = 'v'}) collectgarbage() collectgarbage('stop')\n"
                      "for i = 1, 1000 do weak[i] = {{}, function() return i end} end jit.flush()");
    arena_find_paths(&before, arena, arena_used(), (struct thread_words){0});
    lua_gc(lua, LUA_GCCOLLECT, 0);
    arena_find_paths(&after, arena, arena_used(), (struct thread_words){0});
    uint64_t freed = before.collector_bytes - after.collector_bytes;
    assert_true(freed > 200000);
    assert_in_range(bytes_under(&before, "[garbage]"), freed - freed / 100, freed + freed / 100);
    assert_int_equal(bytes_under(&after, "[garbage]"), 0);
    heap_paths_deinit(&before);
    heap_paths_deinit(&after);
    arena_vm_close(lua);
}

/* The next resize of a table faults half way through its old nodes, and the handler copies all there is. */
static struct {
    void *page;
    uint8_t *bytes;
    size_t size;
    struct registers registers;
    uint64_t stack[96];
} stop;

__attribute__((no_sanitize("address"))) static void take_stop(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    mprotect(stop.page, 1, PROT_READ | PROT_WRITE);
    registers_from_context(&((ucontext_t *)context)->uc_mcontext, &stop.registers);
    for (size_t i = 0; i < COUNT_OF(stop.stack); i++)
        stop.stack[i] = ((const volatile uint64_t *)stop.registers.value[REGISTER_SP])[i];
    stop.size = arena_used();
    memcpy(stop.bytes, arena, stop.size);
}

/* A resize first counts the old keys, so the trap is set when it allocates the new nodes. */
static lua_Alloc plain_allocator;
static uint8_t *last_nodes;

static void *allocate_and_set_trap(void *context, void *block, size_t old_size, size_t size)
{
    enum {
        OLD_SIZE = 8192 * 24
    };
    uint8_t *made = plain_allocator(context, block, old_size, size);
    if (size == 2 * OLD_SIZE && !block && last_nodes) {
        stop.page = (void *)((uintptr_t)(last_nodes + OLD_SIZE / 2) & -(uintptr_t)getpagesize());
        mprotect(stop.page, 1, PROT_NONE);
    }
    last_nodes = size == OLD_SIZE ? made : last_nodes;
    return made;
}

static void table_keeps_its_entries_in_the_middle_of_its_resize(void **state)
{
    (void)state;
    lua_State *lua = arena_vm_open();
    plain_allocator = lua_getallocf(lua, NULL);
    lua_setallocf(lua, allocate_and_set_trap, NULL);
    struct heap_paths full, torn, blind;
    arena_vm_run(lua, "jit.off() cache = {} for i = 1, 8192 do cache['k' .. i] = {i} end");
    arena_find_paths(&full, arena, arena_used(), (struct thread_words){0});
    stop.bytes = allocate(2 * arena_used(), 1);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = take_stop, .sa_flags = SA_SIGINFO}, NULL);
    arena_vm_run(lua, "cache.one_more = 1");
    assert_true(stop.size > 0);

    struct thread_words words = {stop.registers.value, stop.stack, REGISTER_COUNT, COUNT_OF(stop.stack)};
    arena_find_paths(&torn, stop.bytes, stop.size, words);
    assert_int_equal(torn.counted_bytes, torn.collector_bytes);
    assert_int_equal(bytes_under(&torn, "cache"), bytes_under(&full, "cache") + 2 * 8192 * 24);
    /* With no registers the old nodes cannot be found, and the answer says that it is partial. */
    arena_find_paths(&blind, stop.bytes, stop.size, (struct thread_words){0});
    assert_int_equal(heap_paths_missed_bytes(&blind), 8192 * 24);

    heap_paths_deinit(&full);
    heap_paths_deinit(&torn);
    heap_paths_deinit(&blind);
    free(stop.bytes);
    arena_vm_close(lua);
}

static void an_overwritten_page_leaves_a_partial_answer_that_says_so(void **state)
{
    (void)state;
    lua_State *lua = arena_vm_open();
    lua_gc(lua, LUA_GCSTOP, 0);
    size_t first = arena_used();
    arena_vm_run(lua, "items = {} for i = 1, 2000 do items[i] = {name = 'item ' .. i} end\n"
                      "other = {} for i = 1, 500 do other[i] = {} end");
    size_t size = arena_used(), flawed = 0, pages = 0;
    uint8_t *bytes = allocate(size, 1);
    struct heap_paths whole;
    arena_find_paths(&whole, arena, size, (struct thread_words){0});
    for (size_t page = first; page < size; page += READER_PAGE_SIZE, pages++) {
        struct heap_paths paths;
        memcpy(bytes, arena, size);
        memset(bytes + page, pages % 2 ? 0 : 0xee, READER_PAGE_SIZE);
        arena_find_paths(&paths, bytes, size, (struct thread_words){0});
        flawed += paths.damage_count || heap_paths_missed_bytes(&paths);
        /* A broken list hides no object that a path leads to. */
        assert_true(bytes_under(&paths, "_LOADED") >= bytes_under(&whole, "_LOADED") * 9 / 10);
        heap_paths_deinit(&paths);
    }
    assert_true(flawed > pages / 2);
    heap_paths_deinit(&whole);
    free(bytes);
    arena_vm_close(lua);
}

static void an_empty_stack_at_the_end_of_memory_is_not_scanned(void **state)
{
    (void)state;
    lua_State *lua = arena_vm_open();
    uint8_t *bytes = copy_bytes(arena, arena_used());
    struct heap_layout layout;
    assert_true(heap_layout_init(&layout, arena_layout()));
    memset(bytes + layout.vm->thread.stack, 0xff, sizeof(vm_address));
    memset(bytes + layout.stack_size, 0, sizeof(uint32_t));
    struct heap_paths paths;
    arena_find_paths(&paths, bytes, arena_used(), (struct thread_words){0});
    assert_true(paths.damage_count > 0);
    heap_paths_deinit(&paths);
    free(bytes);
    arena_vm_close(lua);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_is_counted_at_every_step_of_the_collector),
        cmocka_unit_test(garbage_is_what_a_collection_frees),
        cmocka_unit_test(table_keeps_its_entries_in_the_middle_of_its_resize),
        cmocka_unit_test(an_empty_stack_at_the_end_of_memory_is_not_scanned),
        cmocka_unit_test(an_overwritten_page_leaves_a_partial_answer_that_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
