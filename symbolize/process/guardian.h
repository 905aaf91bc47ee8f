/* A guardian is the child process that stops threads for ljprof. It calls setsid and blocks signals, so if
 * ljprof is killed or suspended, the guardian survives to resume the threads. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Forks. Returns 0 in the guardian, which must leave through _exit; its pid in the parent; or -1. Both get
 * their end of a stream socket in `link`, and the guardian keeps no other descriptor. */
pid_t guardian_start(int *link);

/* For the guardian: whether the process that started it has been suspended. */
bool guardian_parent_is_suspended(void);
