/* A lease is a thread's exclusive use of one of the session's rings. Async-signal-safe. Call these
 * only under agent_thread_lock. */
#pragma once

#include "agent/sampler/thread.h"

/* Keeps the recorder from taking the ring away until lease_pause. Leases a ring if the thread has none, or
 * has lost it. Returns false if none is free. */
bool lease_resume(struct agent_thread *thread);
void lease_pause(struct agent_thread *thread);

void lease_end(struct agent_thread *thread);
/* Only unmaps the ring: in the child of a fork, the lease stays the parent's. */
void lease_abandon(struct agent_thread *thread);

/* Leases a ring briefly, only to announce the process to the recorder. For a thread that has no ring. */
void lease_announce_process(struct agent_thread *thread, bool is_leaving);

/* Tells the recorder if the thread has been renamed. Between lease_resume and lease_pause. */
void lease_update_name(struct agent_thread *thread, uint64_t now);

/* Whether this process has written anything to a session since its fork. */
bool lease_any_taken(void);
void lease_after_fork(void);
