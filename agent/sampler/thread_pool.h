/* Allocates and recycles struct agent_thread. Async-signal-safe. */
#pragma once

#include "agent/sampler/thread.h"

/* Returns a state with no timers yet, or NULL. */
struct agent_thread *thread_pool_claim(void);
void thread_pool_release(struct agent_thread *thread);
bool thread_pool_create_timers(struct agent_thread *thread, pid_t tid);

/* Gives timers to a thread that the agent did not see start. It finds its state at its first tick. */
void thread_pool_adopt(pid_t tid);
/* The same for the threads of this process that the recorder has found running without timers. */
void thread_pool_adopt_strays(struct session *session);

/* Makes every other thread check the session soon. */
void thread_pool_poke_others(void);

void thread_pool_after_fork(void);
