/* The VMs that ljprof has written to, by the address of their global_State. Async-signal-safe and lock-free.
 * An entry is added, changed and removed only by the thread that is running its VM. */
#pragma once

#include "agent/signal/instrument_state.h"

enum {
    VM_TABLE_CAPACITY = 16384
};

struct saved_hook {
    lua_Hook function;
    int mask, count;
};

struct vm_entry {
    struct attachment *_Atomic attachment; /* NULL until the first safe point */
    struct zone_table *_Atomic zones;      /* the part of it that the handler reads */
    struct saved_hook host_hook;           /* while ours stands in its place */
    uint32_t epoch;                        /* of the last visit that left nothing to do */
};

struct vm_entry *vm_table_find(vm_address global);
/* Finds the entry or adds one. NULL if there is no room. */
struct vm_entry *vm_table_add(vm_address global);
void vm_table_remove(struct vm_entry *entry);
/* The entry in that place, or NULL. */
struct vm_entry *vm_table_at(uint32_t index);
