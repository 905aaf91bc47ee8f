#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "symbolize/process/procfs.h"

#define PAGE ((size_t)getpagesize())

static void assert_listed(const void *address, struct mapping expected)
{
    struct mapping_reader reader;
    struct mapping found = {0};
    assert_true(mapping_reader_init(&reader, getpid()));
    while (found.end <= (uintptr_t)address)
        assert_true(mapping_reader_next(&reader, &found));
    assert_in_range((uintptr_t)address, found.start, found.end - 1);
    assert_string_equal(found.name, expected.name);
    assert_int_equal(found.offset, expected.offset);
    assert_int_equal(found.is_private, expected.is_private);
    if (expected.inode)
        assert_int_equal(found.inode, expected.inode);
    mapping_reader_deinit(&reader);
}

static void a_name_keeps_its_blanks(void **state)
{
    (void)state;
    int file = memfd_create("two  words", MFD_CLOEXEC);
    void *address = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, (off_t)(16 * PAGE));
    assert_listed(
        address,
        (struct mapping){.name = "/memfd:two  words (deleted)", .offset = 16 * PAGE, .is_private = true});
    munmap(address, PAGE);
    close(file);
}

static void anonymous_memory_has_an_empty_name(void **state)
{
    (void)state;
    void *address = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_listed(address, (struct mapping){.name = "", .is_private = true});
    munmap(address, PAGE);
}

static void a_shared_segment_has_its_id_for_an_inode(void **state)
{
    (void)state;
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    void *address = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    assert_listed(address, (struct mapping){.name = "/SYSV00000000 (deleted)", .inode = (uint64_t)id});
    shmdt(address);
}

static void a_process_that_is_gone_has_nothing(void **state)
{
    (void)state;
    struct mapping_reader reader;
    assert_false(mapping_reader_init(&reader, INT_MAX));
    assert_int_equal(errno, ENOENT);
    assert_false(mapping_reader_next(&reader, &(struct mapping){0}));
    mapping_reader_deinit(&reader);
    assert_null(process_link(INT_MAX, "cwd"));
}

static void a_missing_setting_is_zero(void **state)
{
    (void)state;
    assert_true(kernel_setting("pid_max") > getpid());
    assert_int_equal(kernel_setting("no_such_setting"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_keeps_its_blanks),
        cmocka_unit_test(anonymous_memory_has_an_empty_name),
        cmocka_unit_test(a_shared_segment_has_its_id_for_an_inode),
        cmocka_unit_test(a_process_that_is_gone_has_nothing),
        cmocka_unit_test(a_missing_setting_is_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
