#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "contract/vm_state.h"
#include "inspect/layout/layout_file.h"

static struct vm_description given;
static char error[512];

static bool read_bytes(const char *bytes, size_t size)
{
    char path[64];
    int descriptor = memfd_create("layout", 0);
    assert_int_equal(write(descriptor, bytes, size), size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    bool is_read = layout_file_read(path, &given, error, sizeof error);
    close(descriptor);
    return is_read;
}

static void file_may_be_written_as_editors_write(void **state)
{
    (void)state;
    static const char text[] = "\xef\xbb\xbf# f\xc3\xbcr uns\r\n\r\n format=1 \r\tthread.base\t= 0x20 # hex\n"
                               "thread.top = 040\nthread.top = 40\njit.penalties = absent\nstate.3 = c\n"
                               "trace_error.7 = NYI: bytecode %s";
    assert_true(read_bytes(text, sizeof text - 1));
    assert_int_equal(given.layout.thread.base, 32);
    assert_int_equal(given.layout.thread.top, 40);
    assert_int_equal(given.layout.jit.penalties, LAYOUT_ABSENT);
    assert_int_equal(given.layout.states[3], VM_STATE_C);
    assert_string_equal(given.trace_errors[7], "NYI: bytecode %s");
}

static void only_what_is_given_is_applied(void **state)
{
    (void)state;
    static const char text[] = "format = 1\nthread.base = 48\nbytecode.1 = OURS\n";
    static struct vm_description description = {.layout = {.thread = {.base = 32, .top = 40}, .states = {7}},
                                                .opcode_names = {"ISLT", "ISGE"}};
    assert_true(read_bytes(text, sizeof text - 1));
    layout_file_apply(&given, &description);
    assert_int_equal(description.layout.thread.base, 48);
    assert_int_equal(description.layout.thread.top, 40);
    assert_int_equal(description.layout.states[0], 7);
    assert_string_equal(description.opcode_names[0], "ISLT");
    assert_string_equal(description.opcode_names[1], "OURS");
}

static void each_mistake_is_named_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no line \"format = 1\""},
        {"format = 2", "line 1: the format is \"2\""},
        {"format = 1\r\nOur layout", "line 2: \"Our layout\" has no \"=\""},
        {"thread.base = 3 2", "thread.base is \"3 2\""},
        {"thread.base =", "thread.base is \"\""},
        {"thread.base = -8", "from 0 to 248"},
        {"prototype.size = 0", "from 1 to 248"},
        {"global.jit = 99999999999999999999", "from 0 to 16376"},
        {"gc64 = absent", "give 0 or 1"},
        {"gc64 = 0\ngc64 = 1", "line 2: gc64 was given another value"},
        {"state.16 = c", "from 0 to 15"},
        {"state.1 = busy", "state.1 is \"busy\""},
        {"bytecode.128 = X", "from 0 to 127"},
        {"bytecode.1 = TOO_LONG", "1 to 7 characters"},
        {"builtin.2 = \033[2J", "byte 0x1b"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_false(read_bytes(cases[i][0], strlen(cases[i][0])));
        if (!strstr(error, cases[i][1]))
            fail_msg("\"%s\" lacks \"%s\"", error, cases[i][1]);
    }
}

static void what_is_no_text_file_is_refused(void **state)
{
    (void)state;
    assert_false(read_bytes("f\0o\0", 4));
    assert_non_null(strstr(error, "UTF-16"));
    assert_false(layout_file_read("/dev/zero", &given, error, sizeof error));
    assert_non_null(strstr(error, "not a regular file"));
    assert_false(layout_file_read("/no/such.layout", &given, error, sizeof error));
    assert_non_null(strstr(error, "/no/such.layout: No such file"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_may_be_written_as_editors_write),
        cmocka_unit_test(only_what_is_given_is_applied),
        cmocka_unit_test(each_mistake_is_named_with_its_line),
        cmocka_unit_test(what_is_no_text_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
