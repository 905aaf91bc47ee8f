#include "inspect/memory/target.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

bool find_module_in_self(const struct target *target, vm_address address, struct loaded_module *out)
{
    /* Unlike dl_iterate_phdr, this takes no lock. */
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    const char *path = found.dlfo_link_map->l_name;
    *out = (struct loaded_module){.start = (vm_address)found.dlfo_map_start,
                                  .end = (vm_address)found.dlfo_map_end,
                                  .bias = found.dlfo_link_map->l_addr,
                                  .eh_frame_header = (vm_address)found.dlfo_eh_frame,
                                  .path = path && *path ? path : target->executable};
    return true;
}

void target_init_self(struct target *target)
{
    target->find_module = find_module_in_self;
    long length = syscall(SYS_readlink, "/proc/self/exe", target->executable, sizeof target->executable - 1);
    target->executable[length > 0 ? length : 0] = '\0';
    if (syscall(SYS_getcwd, target->directory, sizeof target->directory) < 0)
        target->directory[0] = '\0';
}
