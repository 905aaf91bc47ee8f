/* Gives each thread its state and its timers, and takes them back. */
#pragma once

#include "agent/sampler/thread.h"

bool threads_init(void);

/* The first call in a new thread. The cleanup at thread exit is automatic. */
void threads_begin_here(struct agent_thread *thread);

/* The same for a thread that has no state prepared, or was adopted. */
void threads_cover_here(void);

/* Adopts the threads that the agent did not see start, and makes every thread check the session soon. The
 * calling thread checks at once. */
void threads_cover_all(void);

/* agent_thread_follow and agent_thread_retire, for the calling thread. */
void threads_follow_here(void);
void threads_retire_here(bool process_leaves);

/* In the child, once its signal mask is the host's again. */
void threads_after_fork(void);
