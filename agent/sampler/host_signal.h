/* The sampling signal as the host sees it. The agent's handler stays installed and the signal
 * unblocked, whatever the host asks for. A signal that the agent did not cause is then treated as the
 * host asked. Async-signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/sampler/thread.h"

const struct sigaction *host_signal_action(void);
void host_signal_set_action(const struct sigaction *action);

/* Whether the host believes the signal to be blocked in the calling thread. */
bool host_signal_is_blocked(struct agent_thread *thread, uint64_t real_mask);
/* `together` are the signals that the host blocks in the same call. */
void host_signal_note_blocked(struct agent_thread *thread, uint64_t together);

void host_signal_deliver(int number, siginfo_t *signal, ucontext_t *context);

/* The kernel drops a signal if one with the same number is already pending on the thread, so the agent's may
 * have hidden one of the host's. Go preempts with SIGURG and would then wait forever. It tolerates extra
 * signals, so it gets the agent's too. */
void host_signal_after_own(int number, siginfo_t *signal, ucontext_t *context);

/* Discards the agent's pending signals, but keeps the host's. Call it with the signal blocked. */
void host_signal_discard_own(const struct agent_thread *thread);

/* Makes a dequeued signal pending again, for the thread or process that it was sent to. */
void host_signal_send_again(siginfo_t *signal);
