/* The registers of a thread in a ptrace stop, and what they say about the system call that it is leaving. */
#pragma once

#include <sys/user.h>

#include "inspect/arch/registers.h"
#include "symbolize/process/thread_status.h"

struct traced_registers {
    struct user_regs_struct saved;
};

/* Returns false if the thread is gone, or runs 32-bit code. */
bool traced_registers_read(pid_t tid, struct traced_registers *out);
void traced_registers_write(pid_t tid, const struct traced_registers *registers);

void traced_registers_for_walk(const struct traced_registers *registers, struct registers *out);

struct system_call traced_call(const struct traced_registers *registers);
int64_t traced_result(const struct traced_registers *registers);
void traced_set_result(struct traced_registers *registers, int64_t result);

/* Rewinds a thread that is leaving a system call to the instruction that made it, so that it makes `call`. */
void traced_repeat_with(struct traced_registers *registers, const struct system_call *call);

/* Whether a wait in `call` resumes after a stop with the same deadline and none of its work done. */
bool system_call_resumes_exactly(const struct system_call *call);
