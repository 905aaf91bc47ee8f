#include "symbolize/process/arch/traced_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    SYSCALL_INSTRUCTION_SIZE = 2,
    SYSCALL_INSTRUCTION = 0x050f
};

bool traced_registers_read(pid_t tid, struct traced_registers *out)
{
    struct iovec set = {&out->saved, sizeof out->saved};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set) != 0 || set.iov_len != sizeof out->saved)
        return false;
    /* To restart a call, the kernel puts its number back in rax and steps back to the instruction, but leaves
     * orig_rax. A stop that comes just then must not take that number for the call's result. */
    struct user_regs_struct *saved = &out->saved;
    if (saved->rax == saved->orig_rax &&
        (uint16_t)ptrace(PTRACE_PEEKTEXT, tid, saved->rip, 0L) == SYSCALL_INSTRUCTION)
        saved->orig_rax = UINT64_MAX;
    return true;
}

void traced_registers_for_walk(const struct traced_registers *registers, struct registers *out)
{
    const struct user_regs_struct *saved = &registers->saved;
    *out =
        (struct registers){.value = {saved->rax, saved->rdx, saved->rcx, saved->rbx, saved->rsi, saved->rdi,
                                     saved->rbp, saved->rsp, saved->r8, saved->r9, saved->r10, saved->r11,
                                     saved->r12, saved->r13, saved->r14, saved->r15, saved->rip},
                           .known = (1U << REGISTER_COUNT) - 1};
}

struct system_call call_before_stop(const struct thread_status *status)
{
    (void)status;
    return (struct system_call){.number = -1};
}

struct system_call traced_call(const struct traced_registers *registers)
{
    const struct user_regs_struct *saved = &registers->saved;
    return (struct system_call){(long)saved->orig_rax,
                                {saved->rdi, saved->rsi, saved->rdx, saved->r10, saved->r8, saved->r9}};
}

bool traced_call_complete(pid_t tid, const struct traced_registers *registers, const struct system_call *seen,
                          struct system_call *call)
{
    (void)tid, (void)seen;
    *call = traced_call(registers);
    return true;
}

int64_t traced_result(const struct traced_registers *registers)
{
    return (int64_t)registers->saved.rax;
}

void traced_set_result(struct traced_registers *registers, int64_t result)
{
    registers->saved.rax = (uint64_t)result;
}

bool traced_kernel_can_restart(pid_t tid)
{
    (void)tid;
    return true;
}

void traced_repeat_with(struct traced_registers *registers, const struct system_call *call)
{
    struct user_regs_struct *saved = &registers->saved;
    saved->rip -= SYSCALL_INSTRUCTION_SIZE;
    saved->orig_rax = UINT64_MAX;
    saved->rax = (uint64_t)call->number;
    saved->rdi = call->arguments[0];
    saved->rsi = call->arguments[1];
    saved->rdx = call->arguments[2];
    saved->r10 = call->arguments[3];
    saved->r8 = call->arguments[4];
    saved->r9 = call->arguments[5];
}

struct system_call system_call_in_common_form(const struct system_call *call)
{
    struct system_call common = *call;
    if (call->number == SYS_poll) /* it keeps its deadline, which ppoll does not */
        common.number = SYS_nanosleep;
    else if (call->number == SYS_pause)
        common.number = SYS_rt_sigsuspend;
    else if (call->number == SYS_select)
        common.number = SYS_pselect6;
    else if (call->number == SYS_epoll_wait)
        common.number = SYS_epoll_pwait;
    return common;
}
