/* The modules of this process, in a table that a signal handler can search without a lock. */
#pragma once

#include "inspect/memory/target.h"

struct own_module {
    vm_address start, end, bias, eh_frame_header;
    uint32_t path; /* an offset in the table's paths */
    bool is_relocated;
};

/* There are two tables: a refresh fills the one that is not current. Memory that has been a table stays
 * mapped, so a slow reader sees at worst a changed `version`. */
struct own_module_table {
    _Atomic uint32_t version; /* odd while it is being filled */
    _Atomic uint32_t count;
    uint32_t capacity, path_capacity;
    char *paths;                 /* its last byte is always NUL */
    struct own_module modules[]; /* by descending address, the usual order of loading */
};

extern struct own_module_table *_Atomic own_modules;

/* Async-signal-safe. The path is empty for the executable. */
bool own_modules_find(vm_address address, struct loaded_module *out, bool *is_relocated);

/* Rebuilds the table if any module was loaded or unloaded. It takes the loader's lock, and may be called from
 * several threads. With `all_are_relocated`, the caller promises that no other thread is inside dlopen. */
void own_modules_refresh(bool all_are_relocated);
