/* SIGPROF as the host sees it. The agent's handler stays installed and the signal unblocked, whatever the
 * host asks for; a SIGPROF that the agent did not cause is then treated as the host asked. Async-signal-safe.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/sampler/thread.h"

const struct sigaction *host_signal_action(void);
void host_signal_set_action(const struct sigaction *action);

void host_signal_deliver(int number, siginfo_t *signal, ucontext_t *context);

/* With SIGPROF blocked: takes away the agent's own pending signals. One of the host's stays. */
void host_signal_discard_own(const struct agent_thread *thread);
