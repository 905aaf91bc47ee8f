/* What the handler needs from the processor, apart from the registers. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

#include "agent/linking/kernel_action.h"

/* Whether the signal was delivered on return from a system call or page fault, not from an interrupt.
 * `ticks_were_in_kernel` says that no scheduler tick since the last such signal found the thread in user
 * code, which has to do where the context does not show a page fault. */
bool context_left_kernel(const mcontext_t *context, bool ticks_were_in_kernel);

/* Calls function(argument) on the stack that ends at `stack_end`, which is aligned to 16. */
void call_on_stack(void *argument, void (*function)(void *), void *stack_end);

/* Sets sa_restorer, if a handler that is installed without libc needs one in order to return. */
void add_signal_restorer(struct kernel_action *action);
