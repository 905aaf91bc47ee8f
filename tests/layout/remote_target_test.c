/* Reads this process as if it were another one, so that the truth is at hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolize/process/process_target.h"

#define PAGE ((size_t)getpagesize())

static uint8_t *map_pages(size_t count)
{
    uint8_t *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    for (size_t i = 0; i < count; i++)
        pages[i * PAGE] = (uint8_t)(i % 255 + 1);
    return pages;
}

static void memory_is_read_beyond_any_fixed_size(void **state)
{
    (void)state;
    enum {
        COUNT = 3000
    };
    uint8_t *pages = map_pages(COUNT);
    struct process_memory memory;
    process_memory_init(&memory, getpid());
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(read_u8(&memory.reader, (uintptr_t)pages + i * PAGE), pages[i * PAGE]);
    process_memory_deinit(&memory);
    munmap(pages, COUNT * PAGE);
}

static void read_beyond_the_limit_fails_and_is_counted(void **state)
{
    (void)state;
    uint8_t *pages = map_pages(2), byte;
    struct process_memory memory;
    process_memory_init(&memory, getpid());
    memory.page_limit = 1;
    assert_true(reader_copy(&memory.reader, (uintptr_t)pages, &byte, 1));
    assert_false(reader_copy(&memory.reader, (uintptr_t)pages + PAGE, &byte, 1));
    assert_int_equal(memory.refused_count, 1);
    process_memory_deinit(&memory);
}

static void prefetch_goes_on_behind_an_unreadable_page(void **state)
{
    (void)state;
    uint8_t *pages = map_pages(4), byte;
    vm_address start = (uintptr_t)pages;
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    struct process_memory memory;
    process_memory_init(&memory, getpid());
    process_memory_prefetch(&memory, (vm_address[]){start, start + PAGE, start + 2 * PAGE}, 3);
    memory.is_frozen = true;
    pages[2 * PAGE] = 99;

    assert_int_equal(read_u8(&memory.reader, start + 2 * PAGE), 3);
    assert_false(reader_copy(&memory.reader, start + PAGE, &byte, 1));
    assert_int_equal(memory.refused_count, 0);
    assert_false(reader_copy(&memory.reader, start + 3 * PAGE, &byte, 1));
    assert_int_equal(memory.refused_count, 1);
    page_list used = {0};
    process_memory_used_pages(&memory, &used);
    assert_int_equal(used.count, 2);
    free(used.items);

    process_memory_forget(&memory);
    assert_int_equal(read_u8(&memory.reader, start + 2 * PAGE), 99);
    process_memory_deinit(&memory);
}

static int find_luajit(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

static void luajit_is_found_from_outside_once_it_is_loaded(void **state)
{
    (void)state;
    static struct process_target process;
    struct build_catalog catalog = {0};
    const struct target *target = &process.remote.target;
    process_target_init(&process, getpid());
    assert_true(process_target_refresh(&process));
    remote_target_find_builds(&process.remote, &catalog);
    assert_int_equal(target->builds[0].interpreter_start, 0);

    uint32_t generation = target->module_generation;
    assert_true(process_target_refresh(&process));
    assert_int_equal(target->module_generation, generation);

    void *library = dlopen("libluajit-5.1.so.2", RTLD_NOW);
    assert_non_null(library);
    assert_true(process_target_refresh(&process));
    remote_target_find_builds(&process.remote, &catalog);
    struct lua_module module;
    static struct vm_description inside;
    assert_true(dl_iterate_phdr(find_luajit, &module));
    assert_true(describe_vm(&module, &(struct describe_options){.without_child = true}, &inside));
    assert_int_not_equal(target->module_generation, generation);
    assert_int_equal(target->builds[0].interpreter_start, module.interpreter_start);
    assert_memory_equal(&catalog.builds.items[0]->description, &inside, sizeof inside);

    dlclose(library);
    assert_true(process_target_refresh(&process));
    remote_target_find_builds(&process.remote, &catalog);
    assert_int_equal(target->builds[0].interpreter_start, 0);
    process_target_deinit(&process);
    build_catalog_deinit(&catalog);
}

static void process_that_has_ended_is_no_target(void **state)
{
    (void)state;
    pid_t child = fork();
    if (!child)
        _exit(0);
    siginfo_t status;
    assert_int_equal(waitid(P_PID, (id_t)child, &status, WEXITED | WNOWAIT), 0);
    static struct process_target process;
    process_target_init(&process, child);
    assert_false(process_target_refresh(&process));
    assert_int_equal(errno, ESRCH);
    process_target_deinit(&process);
    waitpid(child, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_read_beyond_any_fixed_size),
        cmocka_unit_test(read_beyond_the_limit_fails_and_is_counted),
        cmocka_unit_test(prefetch_goes_on_behind_an_unreadable_page),
        cmocka_unit_test(luajit_is_found_from_outside_once_it_is_loaded),
        cmocka_unit_test(process_that_has_ended_is_no_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
