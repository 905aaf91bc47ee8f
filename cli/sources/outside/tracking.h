/* Keeps the guardian's lists of processes and threads, and tells the recorder of each change. */
#pragma once

#include "cli/sources/outside/guardian_state.h"

/* Finds what has started and ended in the root's family. `before_long_work` is called before any step that
 * may take milliseconds. */
void tracking_scan(struct guardian *guardian, void (*before_long_work)(struct guardian *guardian));

/* Starts tracking a thread that the recorder names. */
void tracking_watch(struct guardian *guardian, const struct thread_identity *identity);

/* Reads what /proc says of the thread. Returns false if it has ended or has called exec: it is then no longer
 * in the list, and other threads of its process may have left it too. */
bool tracking_update(struct guardian *guardian, struct tracked_thread *thread, struct thread_stat *out);

void tracking_drop_thread(struct guardian *guardian, struct tracked_thread *thread);

/* Tells the recorder why a process may not be stopped or read, once for each. */
void tracking_report_refusal(struct guardian *guardian, struct tracked_process *process, pid_t tid,
                             int error);

/* Sends the builds that the process's walker has found, or has learnt more of. */
void tracking_tell_builds(struct guardian *guardian, struct tracked_process *process);
