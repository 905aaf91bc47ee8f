/* A live process as a target. For its builds of LuaJIT, call remote_target_find_builds after each refresh. */
#pragma once

#include "symbolize/process/process_memory.h"
#include "symbolize/target/remote_target.h"

struct process_target {
    struct remote_target remote;
    struct process_memory memory;
};

/* `process` must not move afterwards. It has no modules until the first refresh. */
void process_target_init(struct process_target *process, pid_t pid);
void process_target_deinit(struct process_target *process);

/* Forgets the copies of its memory, and lists its modules anew. If it returns false, errno says why. */
bool process_target_refresh(struct process_target *process);
