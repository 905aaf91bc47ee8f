/* What a walker knows of the process that it walks. One is shared by all its threads. */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "contract/interpreter_map.h"
#include "contract/vm_layout.h"

enum {
    PROCESS_MAX_VM_BUILDS = 4
};

/* One copy of LuaJIT in the process. */
struct vm_build {
    /* Stored last, when the rest is ready; 0 in an unused entry, and again after the module is unloaded. */
    _Atomic vm_address interpreter_start;
    const struct vm_layout *layout;
    const struct interpreter_map *_Atomic map; /* NULL until the recorder has made it */
    vm_address shared_map; /* where the recorder puts it: a process that only waits never takes its copy */
    vm_address module_start, module_end;
    uint8_t session_index; /* becomes record_sample.vm_build */
};

struct loaded_module {
    vm_address start, end, bias;
    vm_address eh_frame_header; /* 0 if it has none */
    const char *path;           /* in the walker's own memory */
};

struct process_view {
    /* Async-signal-safe: find_module_in_self for this process. */
    bool (*find_module)(const struct process_view *process, vm_address address, struct loaded_module *out);
    void *context;
    /* As they were at the start. A short process is gone before the recorder could ask for them. */
    char executable[PATH_MAX];
    char directory[PATH_MAX];
    /* Raised whenever a module is loaded or unloaded: all that is cached by address is then stale. */
    _Atomic uint32_t module_generation;
    struct vm_build builds[PROCESS_MAX_VM_BUILDS];
};

/* Sets find_module, executable and directory for this process. */
void process_view_init_self(struct process_view *process);

bool find_module_in_self(const struct process_view *process, vm_address address, struct loaded_module *out);
