#include "cli/sources/agent/perf_probe.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "contract/task_clock.h"
#include "symbolize/process/procfs.h"

void perf_probe_start(struct perf_probe *probe)
{
    /* With no exit signal, it is not among the children that `record` waits for. */
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) {
        closefrom(0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
        _exit(task_clock_open(SECOND) < 0 ? errno : 0);
    }
    *probe = child < 0 ? (struct perf_probe){.error = errno} : (struct perf_probe){.child = child};
}

bool perf_probe_poll(struct perf_probe *probe, bool wait)
{
    int status = 0;
    if (!probe->child)
        return true;
    if (TEMP_FAILURE_RETRY(waitpid(probe->child, &status, (int)__WCLONE | (wait ? 0 : WNOHANG))) == 0)
        return false;
    probe->child = 0;
    probe->error = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
    return true;
}

char *perf_denial_text(int error)
{
    long level = kernel_setting("perf_event_paranoid");
    if (error == EACCES && level > 2)
        return format_text(
            "kernel.perf_event_paranoid is %ld; 'sudo sysctl kernel.perf_event_paranoid=2' lifts that",
            level);
    if (error == EACCES || error == EPERM)
        return copy_text("a sandbox denies perf_event_open; allow it with '--cap-add PERFMON' for Docker, or "
                         "'SystemCallFilter=perf_event_open' after a systemd unit's own filter");
    return format_text(
        "perf_event_open fails (%s); it needs a kernel with perf events, and no filter against it",
        strerror(error));
}

unsigned scheduler_frequency(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return tick.tv_nsec > 0 ? (unsigned)((SECOND + (uint64_t)tick.tv_nsec / 2) / (uint64_t)tick.tv_nsec)
                            : 100;
}
