/* A thread's part in a recording: joining it, writing to it, and leaving it. Async-signal-safe. */
#pragma once

#include "agent/sampler/thread.h"

/* Gives code outside the handler this thread's walker, stack, writer and ring, until agent_thread_leave.
 * The handler defers its samples meanwhile. Returns NULL if nothing is being recorded, if no ring is free, or
 * if the thread has entered already. It makes no system call unless the recording or the ring is new. */
struct agent_thread *agent_thread_enter(void);
void agent_thread_leave(struct agent_thread *thread);

/* Writes thread->work->stack as a sample and counts it, or counts it as lost. Only while entered. */
bool agent_thread_write_sample(struct agent_thread *thread, const struct sample_facts *facts);

/* Sets the calling thread's timers for the session's recording, or for none. Returns whether there is one.
 * Only while locked. */
bool agent_thread_follow(struct agent_thread *thread, uint64_t now);

/* Moves from the POSIX timer to the perf task clock, once that is available. Only while locked. */
void agent_thread_improve_timers(struct agent_thread *thread);

/* Like lease_resume, but counts `weight` as lost if no ring is free. */
bool agent_thread_resume_ring(struct agent_thread *thread, uint64_t weight);

/* Writes CPU time that no stack accounts for as [kernel]. Only while locked. */
void agent_thread_write_kernel(struct agent_thread *thread, uint64_t weight);

/* At the end of the process or the recording: writes what no thread has claimed. Only while locked. */
void agent_thread_write_unclaimed(struct agent_thread *thread);

/* At a tick: writes the time for which the thread's signals did not get through, if any.
 * Only while locked. */
void agent_thread_write_missed(struct agent_thread *thread);
void sampling_note_handler_recovered(void);

/* After agent_thread_retire: tells the recorder to finish its CPU accounting for this process.
 * Only while locked. */
void agent_thread_announce_leaving(struct agent_thread *thread);

/* Accounts for the rest of the calling thread's time, gives its ring back and silences its timers, until the
 * next agent_thread_follow. Only while locked. */
void agent_thread_retire(struct agent_thread *thread);

/* Most short threads end before their first tick. Their CPU time goes to the few that were sampled: this
 * returns the share of the calling thread. */
uint64_t sampling_claim_periods(const struct agent_thread *thread, uint64_t now);
/* Returns what no thread has claimed. */
uint64_t sampling_take_unclaimed(void);

/* From here on, threads watch for a recording even while there is none. */
void sampling_watch_for_recordings(void);
