/* Runs a function in a copy of this process that the host cannot notice: there is no SIGCHLD, wait() does not
 * return it, no atfork handler runs, it holds none of the host's descriptors, and it leaves no core file. */
#pragma once

#include <stdbool.h>

enum {
    CHILD_NOT_STARTED = -1
};

/* If this is false, the agent must not start a process. After unshare(CLONE_NEWPID), the first child becomes
 * the new namespace's init, and its exit ends the namespace. */
bool children_share_our_namespace(void);

/* Waits for the child, and returns its wait status, or CHILD_NOT_STARTED. After `milliseconds` SIGALRM ends
 * it, which also covers a lock that another thread held at the moment of the copy. All other signals are
 * blocked. `work` returns the exit status; anything more must go through shared memory. */
int run_in_child(int (*work)(void *context), void *context, unsigned milliseconds);

/* For a child whose work may take locks. A lock that another thread held is never released in the child, so
 * this kills it after about 40 ms without progress, rather than at its deadline. */
void child_end_when_stuck(void);

/* Before Linux 5.9 it closes them one by one, and only those below `limit`. */
void close_all_descriptors(long limit);
