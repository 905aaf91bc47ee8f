/* Keeps the sampling signal and a signal stack working for the agent,
 * while the host sees what it asked for. */
#pragma once

#include "agent/sampler/thread.h"

/* Installs the handler. What was installed becomes the host's action. */
void signals_take_over(void);
/* Installs it again, after the host's action has changed. */
void signals_install_handler(void);
/* Reinstalls the handler if the signal was reset or ignored by a call that bypassed the stand-ins. */
void signals_recover_handler(void);

/* Installs the thread's own signal stack, unless the host has one that is large enough. */
void signals_replace_small_stack(struct agent_thread *thread);

/* For the calling thread: unblocks the signal,
 * and installs its signal stack unless the host has a usable one. */
void signals_prepare_thread(struct agent_thread *thread);

/* Undoes that. Returns false if the signal stack is still in use. */
bool signals_release_thread(struct agent_thread *thread);

/* exec passes on the signal mask and ignored signals, so both are set to what the host asked for around it.
 * None of the agent's signals is left pending. */
struct signals_before_exec {
    uint64_t mask;
    bool is_ignored;
};
struct signals_before_exec signals_hand_over(void);
void signals_take_back(struct signals_before_exec saved);
