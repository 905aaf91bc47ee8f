/* What /proc says about other processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "symbolize/process/thread_status.h"

/* 0 if the process is gone. */
pid_t process_parent(pid_t pid);
/* False for a zombie. */
bool process_runs(pid_t pid);
bool process_descends_from(pid_t pid, pid_t ancestor);

/* The children of some threads of a process. The caller frees the items. */
pid_list process_children(pid_t pid, const pid_list *tids);

/* The process itself comes first. The caller frees the items. */
pid_list process_family(pid_t ancestor);

/* The id in our pid namespace of the process that has `pid` in that one, or 0 if it cannot be found. */
pid_t process_from_namespace(uint64_t pid_namespace, pid_t pid);

/* The arguments, separated by spaces. The caller frees it. */
char *process_command(pid_t pid);

/* Where the process has the agent's library, or 0. */
uint64_t process_agent_start(pid_t pid);
