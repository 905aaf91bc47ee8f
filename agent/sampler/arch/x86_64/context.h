/* What the handler needs from the processor, apart from the registers. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

#include "agent/linking/arch/kernel_calls.h"

/* Whether the signal was delivered on return from a system call or page fault, not from an interrupt. */
static inline bool context_left_kernel(const mcontext_t *context)
{
    enum {
        RESUME_FLAG = 1 << 16, /* the processor sets it in the flags that it saves at a fault */
        SYSCALL_SIZE = 2
    };
    /* The syscall instruction saves its return address in rcx. To restart a call, the kernel
     * moves rip back. */
    greg_t ahead = context->gregs[REG_RCX] - context->gregs[REG_RIP];
    return ahead == 0 || ahead == SYSCALL_SIZE || context->gregs[REG_EFL] & RESUME_FLAG;
}

/* Calls function(argument) on the stack that ends at `stack_end`, which is aligned to 16. */
void call_on_stack(void *argument, void (*function)(void *), void *stack_end);

/* Sets sa_restorer, which a handler that is installed without libc needs in order to return. */
void add_signal_restorer(struct kernel_action *action);
