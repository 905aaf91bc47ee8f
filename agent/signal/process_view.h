/* What a walker knows of the process that it walks. One is shared by all its threads. */
#pragma once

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
    vm_address module_start, module_end;
    uint8_t session_index; /* becomes record_sample.vm_build */
};

struct loaded_module {
    vm_address start, end, bias;
    vm_address eh_frame_header; /* 0 if it has none */
    vm_address path;            /* of a NUL-terminated string */
};

struct process_view {
    /* Async-signal-safe: find_module_in_self for this process. */
    bool (*find_module)(const struct process_view *process, vm_address address, struct loaded_module *out);
    void *context;
    /* Raised whenever a module is loaded or unloaded: all that is cached by address is then stale. */
    _Atomic uint32_t module_generation;
    struct vm_build builds[PROCESS_MAX_VM_BUILDS];
};

bool find_module_in_self(const struct process_view *process, vm_address address, struct loaded_module *out);
