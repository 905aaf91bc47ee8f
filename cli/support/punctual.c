#include "cli/support/punctual.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* Since Linux 6.12, a task that asks for a short time slice gets a CPU as soon as it wakes. */
void ask_for_punctual_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    prctl(PR_SET_TIMERSLACK, 1000L);
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = MILLISECOND * 6 / 10; /* just under the shortest default */
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
