/* The agent's handler of SIGSEGV and SIGBUS, which turns a fault in a guarded load into a failed read.
 *
 * The first sample installs it over the host's action, with the same flags and mask. Any other fault goes to
 * the host's handler by a tail call, or takes the default action with the same registers. Whenever the host
 * asks libc about one of the two signals, its own action is put back first, and the next sample starts over.
 * An action that was installed without libc may chain to this handler, so it is never replaced: samples then
 * read memory through the kernel. Async-signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* In a mask as the kernel has it. */
#define FAULT_SIGNAL_BITS (UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1))

/* A stretch of one thread's code that makes guarded loads. */
struct fault_section {
    bool is_counted;
    /* A SIGSEGV and a SIGBUS that kill() or the like sent during the section. si_signo is 0 for none. */
    siginfo_t sent[2];
};

/* Returns whether faults are caught until fault_section_end, once the thread has unblocked both signals.
 * All other signals must be blocked before a fault can happen. */
bool fault_section_begin(struct fault_section *section);
bool fault_section_has_signals(const struct fault_section *section);
/* Resends the signals in `sent`, so they must be blocked by now. */
void fault_section_end(struct fault_section *section);

/* A stand-in calls these around any call that reads or sets a signal's action. They ignore other signals. */
void fault_handler_step_aside(int number);
void fault_handler_allow_back(int number);

/* Wraps `call` in those two, and evaluates to its result. */
#define WITH_HOSTS_FAULT_ACTION(number, call)                                                                \
    __extension__({                                                                                          \
        fault_handler_step_aside(number);                                                                    \
        __typeof__(call) result_of_call = (call);                                                            \
        fault_handler_allow_back(number);                                                                    \
        result_of_call;                                                                                      \
    })

void fault_handler_after_fork(void);
