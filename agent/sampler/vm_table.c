#include "agent/sampler/vm_table.h"

#include "agent/state/pages.h"

struct vm_table {
    struct vm_directory directory; /* first, so that each converts to the other */
    struct vm_entry entries[VM_DIRECTORY_CAPACITY];
};

struct vm_directory *_Atomic vm_directory;

static struct vm_table *present_table(void)
{
    return (struct vm_table *)atomic_load_explicit(&vm_directory, memory_order_acquire);
}

static struct vm_table *table_for_adding(void)
{
    if (present_table())
        return present_table();
    struct vm_directory *none = NULL;
    struct vm_table *table = pages_map(sizeof *table);
    if (table && !atomic_compare_exchange_strong(&vm_directory, &none, &table->directory))
        pages_unmap(table, sizeof *table);
    return present_table();
}

struct vm_entry *vm_table_find(vm_address global)
{
    uint32_t start = vm_directory_window(global);
    struct vm_table *table = present_table();
    for (uint32_t i = start; table && global && i < start + VM_DIRECTORY_WINDOW; i++)
        if (atomic_load_explicit(&table->directory.keys[i], memory_order_acquire) == global)
            return &table->entries[i];
    return NULL;
}

struct vm_entry *vm_table_add(vm_address global)
{
    struct vm_entry *entry = vm_table_find(global);
    uint32_t start = vm_directory_window(global);
    struct vm_table *table = table_for_adding();
    for (uint32_t i = start; table && !entry && i < start + VM_DIRECTORY_WINDOW; i++) {
        vm_address unused = 0;
        if (atomic_compare_exchange_strong(&table->directory.keys[i], &unused, global))
            entry = &table->entries[i];
    }
    return entry;
}

void vm_table_remove(struct vm_entry *entry)
{
    struct vm_table *table = present_table();
    entry->attachment = NULL;
    vm_table_set_zones(entry, NULL);
    entry->host_hook = (struct saved_hook){0};
    entry->recording_key = 0;
    atomic_store_explicit(&table->directory.keys[entry - table->entries], 0, memory_order_release);
}

void vm_table_set_zones(struct vm_entry *entry, struct zone_table *zones)
{
    struct vm_table *table = present_table();
    table->directory.zones[entry - table->entries] = zones;
}
