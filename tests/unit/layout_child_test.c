#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspect/layout/child.h"

enum {
    AN_HOUR = 3600 * 1000
};

static int count_open_descriptors(void *context)
{
    int count = *(int *)context;
    for (int descriptor = 0; descriptor < 16; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static int wait_for_ever(void *watched)
{
    if (watched)
        child_end_when_stuck();
    while (pause() < 0)
        continue;
    return 0;
}

static void child_gives_its_status_and_holds_no_descriptor(void **state)
{
    (void)state;
    int status = run_in_child(count_open_descriptors, &(int){7}, AN_HOUR);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 7);
}

static void deadline_holds_in_a_host_that_ignores_alarms(void **state)
{
    (void)state;
    signal(SIGALRM, SIG_IGN);
    int status = run_in_child(wait_for_ever, NULL, 20);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGALRM);
}

static void stuck_child_does_not_wait_for_its_deadline(void **state)
{
    (void)state;
    signal(SIGALRM, SIG_DFL);
    alarm(120);
    int status = run_in_child(wait_for_ever, "watched", AN_HOUR);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(child_gives_its_status_and_holds_no_descriptor),
        cmocka_unit_test(deadline_holds_in_a_host_that_ignores_alarms),
        cmocka_unit_test(stuck_child_does_not_wait_for_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
