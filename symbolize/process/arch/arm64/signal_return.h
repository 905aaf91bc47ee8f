/* A thread that has just returned from a signal handler to the end of a system call looks like one that is
 * leaving that call. But a real signal cut that call short, and the argument that the kernel has kept is
 * whatever the handler left in x0. */
#pragma once

#include "symbolize/process/arch/traced_registers.h"

/* `call` has the argument that the kernel has kept. */
bool may_have_returned_from_signal(pid_t tid, const struct traced_registers *registers,
                                   const struct system_call *call);
