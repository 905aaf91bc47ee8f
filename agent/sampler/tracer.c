#include "agent/sampler/tracer.h"

#include <sys/prctl.h>

#include "agent/state/allowed_calls.h"
#include "agent/state/process.h"

static bool host_has_chosen;
static _Atomic int32_t admitted;

void tracer_admit_recorder(const struct session *session)
{
    int32_t recorder = session->recorder_pid;
    if (calls_are_allowed(CALLS_CONTROL) && !host_has_chosen && recorder > 0 &&
        session->recorder_pid_namespace == this_process.identity.pid_namespace &&
        atomic_exchange(&admitted, recorder) != recorder)
        syscall(SYS_prctl, PR_SET_PTRACER, (long)recorder, 0L, 0L, 0L);
}

void tracer_note_hosts_choice(void)
{
    host_has_chosen = true;
}

void tracer_after_fork(void)
{
    admitted = 0;
}
