/* A target is the process that is being read: this one, another one, or the one in a core file. This is what
 * is known of it, for all its threads. */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "contract/interpreter_map.h"
#include "inspect/memory/directory_log.h"
#include "inspect/memory/reader.h"

enum {
    TARGET_MAX_VM_BUILDS = 4
};

/* One copy of LuaJIT in the process. */
struct vm_build {
    /* Stored last, when the rest is ready; 0 in an unused entry, and again after the module is unloaded. */
    _Atomic vm_address interpreter_start;
    const struct vm_layout *layout;
    const struct interpreter_map *_Atomic map; /* NULL until the recorder has made it */
    vm_address module_start, module_end;
    uint8_t session_index; /* becomes record_sample.vm_build */
};

struct loaded_module {
    vm_address start, end, bias;
    vm_address eh_frame_header;                 /* 0 if it has none */
    const char *path;                           /* in the walker's own memory */
    const struct made_unwind_index *made_index; /* NULL, or what stands in for a missing header */
};

struct target {
    struct reader *memory; /* NULL for this process, where each thread has its own reader */
    /* Async-signal-safe: find_module_in_self for this process. */
    bool (*find_module)(const struct target *target, vm_address address, struct loaded_module *out);
    void *context;
    /* As they were at the start. A short process is gone before the recorder could ask for them. */
    char executable[PATH_MAX];
    char directory[PATH_MAX];
    struct directory_log later_directories; /* only the agent sees them */
    /* Incremented whenever a module is loaded or unloaded, which invalidates every cache that is
     * keyed by address. */
    _Atomic uint32_t module_generation;
    struct vm_build builds[TARGET_MAX_VM_BUILDS];
};

/* Sets find_module, executable and directory for this process. */
void target_init_self(struct target *target);

bool find_module_in_self(const struct target *target, vm_address address, struct loaded_module *out);

/* False while another thread is still loading the module at `address`. */
bool module_in_self_is_relocated(vm_address address);
