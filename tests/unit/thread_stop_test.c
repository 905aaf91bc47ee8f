#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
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
    assert_int_equal(thread_stop_request(&stopper, &(struct thread_status){.pid = child, .tid = tid}), 0);
    assert_int_equal(write(to_child[1], &byte, 1), 1);
    while (thread_status_state(&(struct thread_status){.pid = child, .tid = tid}) != 'Z')
        usleep(1000);

    assert_int_equal(thread_stop_request(&stopper, &(struct thread_status){.pid = child, .tid = child}), 0);
    thread_stopper_deinit(&stopper);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static bool may_write_cores_here(void)
{
    char pattern[16] = "";
    FILE *file = fopen("/proc/sys/kernel/core_pattern", "re");
    bool is_plain = file && fgets(pattern, sizeof pattern, file) && strcmp(pattern, "core\n") == 0;
    if (file)
        (void)fclose(file);
    return is_plain && setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0;
}

static void a_thread_that_writes_its_core_file_is_not_interrupted(void **state)
{
    (void)state;
    enum {
        SIZE = 64 << 20
    };
    char folder[] = "/tmp/ljprof-core-XXXXXX", core[64];
    if (!may_write_cores_here())
        skip();
    assert_non_null(mkdtemp(folder));
    /* The dump may be over before this process is scheduled. */
    bool has_met_dump = false;
    for (int try = 0; try < 20 && !has_met_dump; try++) {
        pid_t child = fork();
        if (!child) {
            memset(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, SIZE);
            if (chdir(folder) == 0)
                abort();
            _exit(1);
        }
        struct thread_status status = {.pid = child, .tid = child};
        while (!has_met_dump && thread_status_state(&status) != 'Z')
            has_met_dump = thread_status_number(child, "CoreDumping:", 10);
        struct thread_stopper stopper = {0};
        int error = thread_stop_request(&stopper, &status), ending = 0;
        struct stat file = {0};
        while (thread_status_state(&status) != 'Z')
            usleep(1000);
        waitpid(child, &ending, 0);
        thread_stopper_deinit(&stopper);
        (void)snprintf(core, sizeof core, "%s/core.%d", folder, child);
        if (stat(core, &file) != 0) /* the id is there only with core_uses_pid */
            *strrchr(core, '.') = '\0';
        stat(core, &file);
        unlink(core);
        assert_int_equal(error, ESRCH);
        assert_true(WCOREDUMP(ending) && file.st_size > SIZE);
    }
    rmdir(folder);
    assert_true(has_met_dump);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exec_that_waits_for_a_stopped_thread_does_not_block_the_next_stop),
        cmocka_unit_test(a_thread_that_writes_its_core_file_is_not_interrupted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
