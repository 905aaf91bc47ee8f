/* Before it stops a thread for a signal or an interrupt, this kernel forgets which system call the thread is
 * leaving, and rewinds one that is to start again. So the call is told from the code around the PC. */
#include "symbolize/process/arch/traced_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/arch/system_call.h"
#include "symbolize/process/arch/arm64/lost_argument.h"

enum {
    NO_CALL = -1,
    CALL_NUMBER = 8 /* its register */
};

static bool is_system_call_at(pid_t tid, uint64_t address)
{
    /* An aligned word never reaches into the next page. */
    uint64_t offset = address % sizeof(long);
    uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address - offset, 0L);
    return (uint32_t)(word >> 8 * offset) == SYSTEM_CALL_INSTRUCTION;
}

bool traced_registers_read(pid_t tid, struct traced_registers *out)
{
    struct iovec set = {&out->saved, sizeof out->saved};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set) != 0 || set.iov_len != sizeof out->saved)
        return false;
    out->place = is_system_call_at(tid, out->saved.pc - SYSTEM_CALL_SIZE) ? AFTER_SYSTEM_CALL
                 : is_system_call_at(tid, out->saved.pc)                  ? AT_SYSTEM_CALL
                                                                          : AWAY_FROM_SYSTEM_CALL;
    return true;
}

void traced_registers_for_walk(const struct traced_registers *registers, struct registers *out)
{
    *out = (struct registers){0};
    for (unsigned number = 0; number < COUNT_OF(registers->saved.regs); number++)
        register_set(out, number, registers->saved.regs[number]);
    register_set(out, REGISTER_SP, registers->saved.sp);
    register_set(out, REGISTER_PC, registers->saved.pc);
}

struct system_call call_before_stop(const struct thread_status *status)
{
    struct thread_status unopened = {.pid = status->pid, .tid = status->tid, .position_file = -1};
    struct thread_position position = {.call.number = NO_CALL};
    thread_status_position(&unopened, &position);
    return position.call;
}

struct system_call traced_call(const struct traced_registers *registers)
{
    const unsigned long long *x = registers->saved.regs;
    long number = registers->place == AWAY_FROM_SYSTEM_CALL ? NO_CALL : (int)x[CALL_NUMBER];
    return (struct system_call){number, {0, x[1], x[2], x[3], x[4], x[5]}};
}

bool traced_call_complete(pid_t tid, const struct traced_registers *registers, const struct system_call *seen,
                          struct system_call *call)
{
    uint64_t *first = &call->arguments[0];
    return (argument_from_code(tid, &registers->saved, first) || argument_from_sleep(call, seen, first) ||
            argument_by_elimination(tid, call, first)) &&
           call_could_be_cut_by_stop(tid, call, traced_result(registers)) &&
           !has_returned_from_signal(tid, &registers->saved);
}

int64_t traced_result(const struct traced_registers *registers)
{
    return registers->place == AT_SYSTEM_CALL ? -RESTART_SYSTEM_CALL : (int64_t)registers->saved.regs[0];
}

void traced_set_result(struct traced_registers *registers, int64_t result)
{
    registers->saved.regs[0] = (uint64_t)result;
}

bool traced_kernel_can_restart(pid_t tid)
{
    int number = NO_CALL;
    ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number});
    return number != NO_CALL;
}

void traced_repeat_with(struct traced_registers *registers, const struct system_call *call)
{
    registers->saved.pc -= SYSTEM_CALL_SIZE;
    registers->place = AT_SYSTEM_CALL;
    registers->saved.regs[CALL_NUMBER] = (uint64_t)call->number;
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
        registers->saved.regs[i] = call->arguments[i];
}

struct system_call system_call_in_common_form(const struct system_call *call)
{
    return *call;
}
