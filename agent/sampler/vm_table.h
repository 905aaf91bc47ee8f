/* The VMs that ljprof has written to, by the address of their global_State. Async-signal-safe and lock-free.
 * An entry is added, changed and removed only by the thread that is running its VM. */
#pragma once

#include "agent/sampler/instrument_state.h"
#include "contract/zones.h"

struct saved_hook {
    lua_Hook function;
    int mask, count;
};

struct vm_entry {
    struct attachment *_Atomic attachment; /* NULL until the first safe point */
    struct saved_hook host_hook;           /* while ours stands in its place */
    uint32_t recording_key;                /* of the last visit that left nothing to do */
};

/* Its indexes match those of the table's entries. NULL until the first entry is added. */
extern struct vm_directory *_Atomic vm_directory;

struct vm_entry *vm_table_find(vm_address global);
/* Finds the entry or adds one. NULL if there is no room. */
struct vm_entry *vm_table_add(vm_address global);
void vm_table_remove(struct vm_entry *entry);
void vm_table_set_zones(struct vm_entry *entry, struct zone_table *zones);
