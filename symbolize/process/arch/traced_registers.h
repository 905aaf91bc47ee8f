/* The registers of a thread in a ptrace stop, and what they say about the system call that it is leaving. */
#pragma once

#include <sys/user.h>

#include "inspect/arch/registers.h"
#include "symbolize/process/thread_status.h"

enum {
    /* The kernel's ERESTARTSYS and ERESTARTNOHAND: restart the call, the second only if no
     * signal handler runs. */
    RESTART_SYSTEM_CALL = 512,
    RESTART_UNLESS_HANDLED = 514
};

struct traced_registers {
    struct user_regs_struct saved;
    /* Of the PC. It is set only where the registers do not tell whether the thread is in a call. */
    enum {
        AWAY_FROM_SYSTEM_CALL,
        AT_SYSTEM_CALL,
        AFTER_SYSTEM_CALL
    } place;
};

/* Returns false if the thread is gone, or runs 32-bit code. */
bool traced_registers_read(pid_t tid, struct traced_registers *out);
void traced_registers_write(pid_t tid, const struct traced_registers *registers);

void traced_registers_for_walk(const struct traced_registers *registers, struct registers *out);

/* The call that a thread sleeps in, where a stop would hide some of it. Otherwise none. */
struct system_call call_before_stop(const struct thread_status *status);

/* The first argument may be missing. traced_call_complete adds it, which can be slow, and returns false if
 * the call must be left alone. `seen` is from call_before_stop. */
struct system_call traced_call(const struct traced_registers *registers);
bool traced_call_complete(pid_t tid, const struct traced_registers *registers, const struct system_call *seen,
                          struct system_call *call);

int64_t traced_result(const struct traced_registers *registers);
void traced_set_result(struct traced_registers *registers, int64_t result);

/* Whether the kernel, after this stop, will still act on a result that asks it to restart the call. */
bool traced_kernel_can_restart(pid_t tid);

/* Rewinds a thread that is leaving a system call to the instruction that made it, so that it makes `call`. */
void traced_repeat_with(struct traced_registers *registers, const struct system_call *call);

/* For a call that only some processors have, one that all have and that a stop affects in the same way. */
struct system_call system_call_in_common_form(const struct system_call *call);

/* Whether a wait in `call` resumes after a stop with the same deadline and none of its work done. */
bool system_call_resumes_exactly(const struct system_call *call);
