#include "agent/signal/vm_table.h"

/* A key lies within a short window from its hash, so removal needs no tombstone. */
enum {
    WINDOW = 32
};

struct vm_table vm_table;

static uint32_t window_start(vm_address global)
{
    return (uint32_t)(global * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (VM_TABLE_CAPACITY / WINDOW) * WINDOW;
}

struct vm_entry *vm_table_find(vm_address global)
{
    uint32_t start = window_start(global);
    for (uint32_t i = start; global && i < start + WINDOW; i++)
        if (atomic_load_explicit(&vm_table.keys[i], memory_order_acquire) == global)
            return &vm_table.entries[i];
    return NULL;
}

struct vm_entry *vm_table_add(vm_address global)
{
    struct vm_entry *entry = vm_table_find(global);
    uint32_t start = window_start(global);
    for (uint32_t i = start; !entry && i < start + WINDOW; i++) {
        vm_address unused = 0;
        if (atomic_compare_exchange_strong(&vm_table.keys[i], &unused, global))
            entry = &vm_table.entries[i];
    }
    return entry;
}

void vm_table_remove(struct vm_entry *entry)
{
    entry->attachment = NULL;
    entry->zones = NULL;
    entry->host_hook = (struct saved_hook){0};
    entry->epoch = 0;
    atomic_store_explicit(&vm_table.keys[entry - vm_table.entries], 0, memory_order_release);
}

vm_address vm_table_read_zones(struct reader *reader, vm_address table, vm_address global)
{
    uint32_t start = window_start(global);
    for (uint32_t i = start; global && i < start + WINDOW; i++)
        if (read_u64(reader, table + offsetof(struct vm_table, keys) + i * sizeof(vm_address)) == global)
            return read_u64(reader, table + offsetof(struct vm_table, entries) + i * sizeof(struct vm_entry) +
                                        offsetof(struct vm_entry, zones));
    return 0;
}
