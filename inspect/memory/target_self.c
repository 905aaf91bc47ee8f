#include "inspect/memory/target.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

bool find_module_in_self(const struct process_view *process, vm_address address, struct loaded_module *out)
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
                                  .path = path && *path ? path : process->executable};
    return true;
}

void process_view_init_self(struct process_view *process)
{
    process->find_module = find_module_in_self;
    long length =
        syscall(SYS_readlink, "/proc/self/exe", process->executable, sizeof process->executable - 1);
    process->executable[length > 0 ? length : 0] = '\0';
    if (syscall(SYS_getcwd, process->directory, sizeof process->directory) < 0)
        process->directory[0] = '\0';
}
