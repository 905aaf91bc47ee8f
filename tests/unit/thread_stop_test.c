#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolize/process/thread_status.h"
#include "symbolize/process/thread_stop.h"

static int to_child[2], from_child[2];

static void *announce_and_wait(void *unused)
{
    pid_t tid = gettid();
    while (write(from_child[1], &tid, sizeof tid) == sizeof tid)
        pause();
    return unused;
}

/* It fails by hanging, which ctest ends. */
static void exec_that_waits_for_a_stopped_thread_does_not_block_the_next_stop(void **state)
{
    (void)state;
    assert_int_equal(pipe(to_child) | pipe(from_child), 0);
    pid_t child = fork(), tid = 0;
    char byte = 0;
    if (!child) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, announce_and_wait, NULL) == 0 && read(to_child[0], &byte, 1) == 1)
            execlp("sleep", "sleep", "1000", NULL);
        _exit(1);
    }
    assert_int_equal(read(from_child[0], &tid, sizeof tid), sizeof tid);
    struct thread_stopper stopper = {0};
    assert_int_equal(thread_stop_request(&stopper, tid), 0);
    assert_int_equal(write(to_child[1], &byte, 1), 1);
    while (thread_status_state(&(struct thread_status){.pid = child, .tid = tid}) != 'Z')
        usleep(1000);

    assert_int_equal(thread_stop_request(&stopper, child), 0);
    thread_stopper_deinit(&stopper);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exec_that_waits_for_a_stopped_thread_does_not_block_the_next_stop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
