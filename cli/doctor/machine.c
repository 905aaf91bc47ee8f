/* Each probe runs in a child, because a seccomp filter may kill whoever tries. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "cli/doctor/checks.h"
#include "contract/session.h"
#include "contract/session_segment.h"
#include "contract/task_clock.h"
#include "inspect/unwind/library.h"
#include "symbolize/process/procfs.h"

enum {
    PROBE_KILLED = -ENOSYS - 1000,
    PARANOID_THAT_ALLOWS = 2,
    YAMA_ADMIN_ONLY = 2,
};

static const uint64_t probe_period = SECOND / MAX_FREQUENCY;
static const uint64_t probe_length = SECOND / 5;

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
    (void)number;
    signal_count++;
}

/* A probe returns what it found, or a negative errno. */
static int run_probe(int (*probe)(void))
{
    int ends[2];
    if (pipe(ends) != 0)
        return -errno;
    pid_t child = fork();
    int result = child < 0 ? -errno : PROBE_KILLED;
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        result = probe();
        _exit(write(ends[1], &result, sizeof result) != sizeof result);
    }
    close(ends[1]);
    if (child > 0 && read(ends[0], &result, sizeof result) != sizeof result)
        result = PROBE_KILLED;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return result;
}

static const char *probe_failure(int result)
{
    return result == PROBE_KILLED ? "a seccomp filter kills the caller" : strerror(-result);
}

/* Signals a second of CPU time. Reading that clock is a system call, so do it seldom. */
static int measure_rate(void)
{
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    uint64_t spent = 0;
    signal_count = 0;
    while (spent < probe_length) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        spent = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return (int)((uint64_t)signal_count * SECOND / spent);
}

static int probe_perf(void)
{
    int event = task_clock_open(probe_period);
    if (event < 0 || fcntl(event, F_SETSIG, SIGPROF) != 0 || fcntl(event, F_SETOWN, getpid()) != 0 ||
        fcntl(event, F_SETFL, O_ASYNC) != 0)
        return -errno;
    return measure_rate();
}

static int probe_posix_timer(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    struct itimerspec times = {to_timespec(probe_period), to_timespec(probe_period)};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0 ||
        timer_settime(timer, 0, &times, NULL) != 0)
        return -errno;
    return measure_rate();
}

static int probe_shared_memory(void)
{
    return session_create(ORIGIN_RECORD, SIGNAL_PROF) ? 0 : -errno;
}

static void advise_on_perf(json_t *check, int failure)
{
    long paranoid = kernel_setting("perf_event_paranoid");
    if (failure == -EACCES && paranoid > PARANOID_THAT_ALLOWS)
        set_next_step(check, "sudo sysctl kernel.perf_event_paranoid=2 (it is %ld)", paranoid);
    else if (prctl(PR_GET_SECCOMP) > 0)
        set_next_step(check, "allow perf_event_open: start the container with --cap-add PERFMON, or add it "
                             "to the systemd unit's SystemCallFilter");
    else
        set_next_step(check, "use a kernel with perf events, or record for longer at this rate");
}

static int rounded_rate(int rate)
{
    int step = rate >= 1000 ? 100 : 10;
    return (rate + step / 2) / step * step;
}

static void check_timers(json_t *checks)
{
    int perf = run_probe(probe_perf);
    int posix = run_probe(probe_posix_timer);
    json_t *check;
    if (posix <= 0) {
        check = add_check(checks, "timer", CHECK_PROBLEM, "threads cannot have a CPU timer: %s",
                          posix ? probe_failure(posix) : "it never fires");
        set_next_step(check, "allow timer_create and timer_settime in the container's profile or the unit's "
                             "SystemCallFilter, or record with --sampler outside");
    } else if (perf > 0) {
        check = add_check(checks, "timer", CHECK_OK, "perf, measured at %d Hz when asked for %d",
                          rounded_rate(perf), MAX_FREQUENCY);
    } else {
        check = add_check(checks, "timer", CHECK_WARNING,
                          "posix, measured at %d Hz at most, because perf events are not available: %s. "
                          "Where it may, 'record' stops threads from outside instead",
                          rounded_rate(posix), perf ? probe_failure(perf) : "they never fire");
        advise_on_perf(check, perf);
    }
    json_object_set_new(check, "timer", posix <= 0 ? json_null() : json_string(perf > 0 ? "perf" : "posix"));
    json_object_set_new(check, "top_frequency_hz", json_integer(posix <= 0 ? 0 : perf > 0 ? perf : posix));
}

static void check_shared_memory(json_t *checks)
{
    int result = run_probe(probe_shared_memory);
    if (result == 0) {
        add_check(checks, "memory", CHECK_OK, "a program can share its samples with the recorder");
        return;
    }
    set_next_step(add_check(checks, "memory", CHECK_PROBLEM, "there is no System V shared memory: %s",
                            probe_failure(result)),
                  "allow shmget, shmat and shmctl, and set kernel.shmmax to %zu or more; or record with "
                  "--sampler outside",
                  (size_t)STORE_RINGS_OFFSET + STORE_MOST_RING_BYTES);
}

static void check_unwinder(json_t *checks)
{
    const char *problem = unwind_library_load(NULL);
    if (problem)
        set_next_step(add_check(checks, "unwinder", CHECK_WARNING, "%s", problem),
                      "install libunwind: sudo apt-get install libunwind8");
    else
        add_check(checks, "unwinder", CHECK_OK, "libunwind is available");
}

static void check_heap_access(json_t *checks)
{
    long scope = kernel_setting("yama/ptrace_scope");
    if (scope < YAMA_ADMIN_ONLY || (scope == YAMA_ADMIN_ONLY && geteuid() == 0))
        return;
    set_next_step(
        add_check(checks, "names", CHECK_WARNING,
                  "the recorder may not read a program's heap, so stripped functions stay nameless"),
        "sudo sysctl kernel.yama.ptrace_scope=1 (it is %ld; 3 lasts until a reboot)", scope);
}

void check_machine(json_t *checks)
{
    check_timers(checks);
    check_shared_memory(checks);
    check_unwinder(checks);
    check_heap_access(checks);
}
