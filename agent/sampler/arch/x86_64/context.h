/* What the handler needs from the processor, apart from the registers. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

#include "agent/linking/arch/kernel_calls.h"

/* Whether the signal was delivered at the end of a system call or a page fault, and not of an interrupt. */
static inline bool context_left_kernel(const mcontext_t *context)
{
    enum {
        RESUME_FLAG = 1 << 16, /* the processor sets it in the flags that it saves at a fault */
        SYSCALL_SIZE = 2
    };
    /* The syscall instruction leaves its end in rcx. The kernel steps back over a call that it restarts. */
    greg_t ahead = context->gregs[REG_RCX] - context->gregs[REG_RIP];
    return ahead == 0 || ahead == SYSCALL_SIZE || context->gregs[REG_EFL] & RESUME_FLAG;
}

/* Calls function(argument) on the stack that ends at `stack_end`, which is aligned to 16. */
void call_on_stack(void *argument, void (*function)(void *), void *stack_end);

/* Lets a handler return that libc did not install. */
void add_signal_restorer(struct kernel_action *action);
