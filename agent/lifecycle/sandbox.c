#include "agent/lifecycle/sandbox.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/lifecycle/proc_status.h"
#include "agent/sampler/tracer.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/process.h"
#include "inspect/layout/child.h"

enum {
    PATIENCE_MILLISECONDS = 5000
};

static _Atomic bool known;

/* We only test whether the filter kills the caller, so the arguments make each call fail harmlessly. */
static int try_calls(void *argument)
{
    uintptr_t groups = (uintptr_t)argument;
    if (groups & CALLS_SESSION) {
        static const long calls[] = {SYS_shmget,       SYS_shmat,         SYS_shmctl,      SYS_mremap,
                                     SYS_timer_create, SYS_timer_settime, SYS_timer_delete};
        for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
            syscall(calls[i], -1L, -1L, 0L, 0L);
    }
    if (groups & CALLS_PERF)
        syscall(SYS_perf_event_open, NULL, 0L, -1L, -1L, 0L);
    if (groups & CALLS_COPY)
        syscall(SYS_process_vm_readv, syscall(SYS_getpid), NULL, 0L, NULL, 0L, 0L);
    if (groups & CALLS_ACTIONS)
        syscall(SYS_rt_sigaction, -1L, NULL, NULL, 0L);
    if (groups & CALLS_USAGE)
        syscall(SYS_getrusage, RUSAGE_THREAD, NULL);
    if (groups & CALLS_CONTROL) {
        syscall(SYS_getcwd, NULL, 0L);
        syscall(SYS_prctl, PR_GET_NAME, NULL, 0L, 0L, 0L);
        syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, NULL, 0L, 0L, 0L);
        syscall(SYS_prctl, PR_SET_PTRACER, 0L, 0L, 0L, 0L);
    }
    return 0;
}

static bool survives(uintptr_t groups)
{
    return run_in_child(try_calls, (void *)groups, PATIENCE_MILLISECONDS) == 0;
}

static uintptr_t allowed_calls(void)
{
    uint64_t seccomp_mode = 1;
    proc_status_read("/proc/thread-self/status", "Seccomp", &seccomp_mode);
    if (seccomp_mode == 0 || survives(CALLS_ALL))
        return CALLS_ALL;
    uintptr_t allowed = 0;
    for (uintptr_t group = 1; group < CALLS_ALL; group *= 2)
        allowed |= survives(group) ? group : 0;
    return allowed;
}

void sandbox_reconsider(void)
{
    if (atomic_exchange(&known, true))
        return;
    calls_allow_only((unsigned)allowed_calls());
}

bool sandbox_allows_session(void)
{
    sandbox_reconsider();
    return calls_are_allowed(CALLS_SESSION);
}

void sandbox_tightens(void)
{
    if (!is_own_process())
        return;
    calls_allow_only(0);
    known = false;
}

/* A filter can be installed without passing a stand-in, but an unprivileged process must
 * first set PR_SET_NO_NEW_PRIVS. */
void sandbox_note_prctl(int option)
{
    if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS)
        sandbox_tightens();
    if (option == PR_SET_PTRACER)
        tracer_note_hosts_choice();
}
