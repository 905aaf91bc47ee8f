/* Takes one sample of a running thread: stop it, walk, let it go, and only then weigh and send. */
#pragma once

#include "cli/sources/outside/guardian_state.h"

/* Looks at a thread, and samples it if it runs. The guardian woke at `awake_since`, and the look stands for
 * `looks` periods. A thread that does not stop at once is left to stop_sample_serve. The thread, and others
 * of its process, may be gone from the list afterwards. */
void stop_sample_look(struct guardian *guardian, struct tracked_thread *thread, uint64_t awake_since,
                      double looks);

/* Samples the threads that have stopped since they were asked to. Returns whether any is still traced. */
bool stop_sample_serve(struct guardian *guardian);

/* Sends a sample for the CPU time of a process that its threads' samples do not stand for. */
void stop_sample_settle(struct guardian *guardian, struct tracked_process *process);
