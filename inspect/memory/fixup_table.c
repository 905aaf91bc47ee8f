#include "inspect/memory/fixup_table.h"

struct table_entry {
    int32_t start; /* from the entry to the instruction */
    uint32_t size;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
extern const struct table_entry __start_guarded_loads[] __attribute__((visibility("hidden")));
/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
extern const struct table_entry __stop_guarded_loads[] __attribute__((visibility("hidden")));

size_t fixup_size_at(uint64_t pc)
{
    for (const struct table_entry *entry = __start_guarded_loads; entry < __stop_guarded_loads; entry++)
        if ((uint64_t)((intptr_t)entry + entry->start) == pc)
            return entry->size;
    return 0;
}
