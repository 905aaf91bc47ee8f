/* A core file as a target. For its builds of LuaJIT, call remote_target_find_builds. */
#pragma once

#include "symbolize/core/core_memory.h"
#include "symbolize/target/remote_target.h"
#include "symbolize/vm/vm_search.h"

struct core_target {
    struct remote_target remote;
    struct core_search search; /* the caller owns its strings */
    struct core_file file;
    struct core_memory memory;
    struct reader reader;
    ARRAY(char *) warnings; /* what cannot be trusted, and the next step */
};

/* Returns NULL on success, or else an error message, which the caller frees. Close `core` in either case, and
 * do not move it afterwards. */
char *core_target_open(struct core_target *core, const char *path, struct core_search search);
void core_target_close(struct core_target *core);

/* Appends the VMs of every build that has been found. */
void core_target_find_vms(struct core_target *core, found_vm_list *vms);
