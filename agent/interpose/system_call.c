/* syscall(), for the calls that have a stand-in under their own name. */
#include "agent/linking/system_call.h"

#include <errno.h>
#include <linux/seccomp.h>

#include "agent/interpose/exec.h"
#include "agent/interpose/signal_actions.h"
#include "agent/interpose/signal_masks.h"
#include "agent/lifecycle/sandbox.h"
#include "agent/linking/kernel_action.h"
#include "agent/sampler/fault_handler.h"
#include "agent/sampler/thread.h"
#include "agent/state/signal_mask.h"

static long change_kernel_action(int number, const struct kernel_action *given,
                                 struct kernel_action *old_given)
{
    struct sigaction action = {0};
    struct sigaction old;
    if (given) {
        action = (struct sigaction){
            .sa_handler = given->handler, .sa_flags = (int)given->flags, .sa_restorer = given->restorer};
        set_kernel_mask(&action.sa_mask, given->mask);
    }
    change_action(number, given ? &action : NULL, &old);
    if (old_given)
        *old_given = (struct kernel_action){old.sa_handler, (unsigned)old.sa_flags, old.sa_restorer,
                                            kernel_mask(&old.sa_mask)};
    return 0;
}

/* Unlike libc's function, the system call can also block the signals that libc reserves for itself. */
static int change_kernel_mask(int how, const sigset_t *set, sigset_t *old)
{
    return system_call_next(SYS_rt_sigprocmask, how, (long)set, (long)old, sizeof(uint64_t), 0, 0) ? errno
                                                                                                   : 0;
}

/* Programs test whether an address is readable by giving it as the mask, with a `how` that is invalid. */
static bool is_mask_change(long how, long size)
{
    return size == sizeof(uint64_t) &&
           ((int)how == SIG_BLOCK || (int)how == SIG_UNBLOCK || (int)how == SIG_SETMASK);
}

static long call_stand_in(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_rt_sigaction && (int)d == sizeof(uint64_t) && is_kept_by_agent((int)a))
        return change_kernel_action((int)a, (void *)b, (void *)c);
    if (number == SYS_rt_sigaction)
        return WITH_HOSTS_FAULT_ACTION((int)a, system_call_next(number, a, b, c, d, e, f));
    if (number == SYS_rt_sigprocmask && is_mask_change(a, (int)d))
        return change_mask(change_kernel_mask, (int)a, (void *)b, (void *)c) ? -1 : 0;
    if (number == SYS_sigaltstack && agent_current_thread)
        return sigaltstack((void *)a, (void *)b);
    if (number == SYS_seccomp && ((int)a == SECCOMP_SET_MODE_STRICT || (int)a == SECCOMP_SET_MODE_FILTER))
        sandbox_tightens();
    if (number == SYS_prctl)
        sandbox_note_prctl((int)a);
    if (number == SYS_execve || number == SYS_execveat)
        return exec_by_number(number, a, b, c, d, e);
    return system_call_next(number, a, b, c, d, e, f);
}

system_call stand_in_for_syscall __asm__("syscall");
long stand_in_for_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return (system_call_is_watched(number) ? call_stand_in : system_call_next)(number, a, b, c, d, e, f);
}
