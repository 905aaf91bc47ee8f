/* The VMs that ljprof has written to, by the address of their global_State. Async-signal-safe and lock-free.
 * An entry is added, changed and removed only by the thread that is running its VM. */
#pragma once

#include "agent/signal/instrument_state.h"
#include "agent/signal/reader.h"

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

struct vm_table {
    _Atomic vm_address keys[VM_TABLE_CAPACITY];
    struct vm_entry entries[VM_TABLE_CAPACITY];
};

extern struct vm_table vm_table;

struct vm_entry *vm_table_find(vm_address global);
/* Finds the entry or adds one. NULL if there is no room. */
struct vm_entry *vm_table_add(vm_address global);
void vm_table_remove(struct vm_entry *entry);

/* The address of a VM's zone_table, or 0. `table` is that of the vm_table in the reader's process. */
vm_address vm_table_read_zones(struct reader *reader, vm_address table, vm_address global);
