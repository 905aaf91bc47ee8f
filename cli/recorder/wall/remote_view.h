/* The target of another process: its modules from /proc, and its VMs as its agent has found them. */
#pragma once

#include <sys/types.h>

#include "symbolize/process/process_target.h"

struct remote_view {
    struct process_target process; /* its memory is as it was at the last update */
    vm_address agent_view;         /* the address of the agent's own */
    uint32_t agent_generation;
    struct remote_build {
        struct vm_layout layout;
        struct interpreter_map map;
        bool is_own_map; /* and not the session's, which may have been unfinished */
    } builds[TARGET_MAX_VM_BUILDS];
};

/* Start from zeroed memory. */
void remote_view_init(struct remote_view *remote, pid_t pid, vm_address agent_view);
void remote_view_deinit(struct remote_view *remote);

/* Follows what the process has loaded since the last call. Returns false if its memory cannot be read. */
bool remote_view_update(struct remote_view *remote);
