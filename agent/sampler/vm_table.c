#include "agent/sampler/vm_table.h"

struct vm_directory vm_directory;
static struct vm_entry entries[VM_DIRECTORY_CAPACITY];

struct vm_entry *vm_table_find(vm_address global)
{
    uint32_t start = vm_directory_window(global);
    for (uint32_t i = start; global && i < start + VM_DIRECTORY_WINDOW; i++)
        if (atomic_load_explicit(&vm_directory.keys[i], memory_order_acquire) == global)
            return &entries[i];
    return NULL;
}

struct vm_entry *vm_table_add(vm_address global)
{
    struct vm_entry *entry = vm_table_find(global);
    uint32_t start = vm_directory_window(global);
    for (uint32_t i = start; !entry && i < start + VM_DIRECTORY_WINDOW; i++) {
        vm_address unused = 0;
        if (atomic_compare_exchange_strong(&vm_directory.keys[i], &unused, global))
            entry = &entries[i];
    }
    return entry;
}

void vm_table_remove(struct vm_entry *entry)
{
    entry->attachment = NULL;
    vm_table_set_zones(entry, NULL);
    entry->host_hook = (struct saved_hook){0};
    entry->epoch = 0;
    atomic_store_explicit(&vm_directory.keys[entry - entries], 0, memory_order_release);
}

void vm_table_set_zones(struct vm_entry *entry, struct zone_table *zones)
{
    vm_directory.zones[entry - entries] = zones;
}
