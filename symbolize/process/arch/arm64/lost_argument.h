/* The result of a system call replaces its first argument, and the kernel does not show its own copy to a
 * tracer that has interrupted the thread. These find it in other ways, for a thread that is just behind the
 * call. */
#pragma once

#include "symbolize/process/arch/traced_registers.h"

/* The code before the call may have copied it from a place that still holds it. Most of glibc's does, up to
 * version 2.40. */
bool argument_from_code(pid_t tid, const struct user_regs_struct *saved, uint64_t *out);

/* The thread was asleep in `seen` just before the stop. Not for a transfer: the thread may have woken since,
 * and gone on to send the same buffer to another descriptor. */
bool argument_from_sleep(const struct system_call *call, const struct system_call *seen, uint64_t *out);

/* A wait for events in a process with only one epoll descriptor, or one io_uring. */
bool argument_by_elimination(pid_t tid, const struct system_call *call, uint64_t *out);

/* Whether a stop can end this call with this result, and its first argument suits it. */
bool call_could_be_cut_by_stop(pid_t tid, const struct system_call *call, int64_t result);

/* A thread that has just returned from a signal handler to the end of a call looks like one that is leaving
 * the call, but a real signal cut that short. It goes unnoticed if the handler ran on a signal stack. */
bool has_returned_from_signal(pid_t tid, const struct user_regs_struct *saved);
