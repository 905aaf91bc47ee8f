#include "inspect/memory/own_modules.h"

struct own_module_table *_Atomic own_modules;

bool own_modules_find(vm_address address, struct loaded_module *out, bool *is_relocated)
{
    for (const struct own_module_table *table; (table = own_modules);) {
        uint32_t version = table->version, count = table->count;
        uint32_t low = 0, high = count;
        while (low < high) {
            uint32_t middle = (low + high) / 2;
            if (table->modules[middle].start > address)
                low = middle + 1;
            else
                high = middle;
        }
        struct own_module module = low < count ? table->modules[low] : (struct own_module){0};
        atomic_thread_fence(memory_order_acquire);
        /* This table is being filled, so the other one has become current. */
        if (version % 2 || version != table->version)
            continue;
        *out = (struct loaded_module){.start = module.start,
                                      .end = module.end,
                                      .bias = module.bias,
                                      .eh_frame_header = module.eh_frame_header,
                                      .path = table->paths + module.path};
        *is_relocated = module.is_relocated;
        return address < module.end;
    }
    return false;
}
