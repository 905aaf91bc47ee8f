/* The part of arch/traced_registers.h that is the same on every processor. */
#include "symbolize/process/arch/traced_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

void traced_registers_write(pid_t tid, const struct traced_registers *registers)
{
    struct iovec set = {(void *)&registers->saved, sizeof registers->saved};
    ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &set);
}

bool system_call_resumes_exactly(const struct system_call *call)
{
    struct system_call common = system_call_in_common_form(call);
    switch (common.number) {
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
    case SYS_flock:
        return true;
    /* These resume with the time that was left, so the length of the stop is added to theirs. */
    case SYS_ppoll:
        return !common.arguments[2];
    case SYS_pselect6:
        return !common.arguments[4];
    /* These start their timeout again. */
    case SYS_epoll_pwait:
        return (int)common.arguments[3] < 0;
    case SYS_rt_sigtimedwait:
        return !common.arguments[2];
    default:
        return common.number < 0;
    }
}
