#include "inspect/memory/target.h"

#include <fcntl.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inspect/memory/own_modules.h"

/* What glibc's _dl_find_object fills in, from 2.35 on. */
struct found_object {
    uint64_t flags;
    vm_address start, end;
    const struct link_map *map;
    vm_address eh_frame_header;
    uint64_t reserved[7];
};

int find_object(vm_address address, struct found_object *out) __asm__("_dl_find_object")
    __attribute__((weak));

/* Our table misses libraries that have no start files, and those in another link namespace (dlmopen). */
static bool find_unannounced(vm_address address, struct loaded_module *out)
{
    struct found_object found;
    if (!find_object || find_object(address, &found) != 0)
        return false;
    *out = (struct loaded_module){.start = found.start,
                                  .end = found.end,
                                  .bias = found.map->l_addr,
                                  .eh_frame_header = found.eh_frame_header,
                                  .path = found.map->l_name};
    return true;
}

bool find_module_in_self(const struct target *target, vm_address address, struct loaded_module *out)
{
    bool is_relocated;
    if (!own_modules_find(address, out, &is_relocated) && !find_unannounced(address, out))
        return false;
    if (!out->path || !*out->path)
        out->path = target->executable;
    return true;
}

bool module_in_self_is_relocated(vm_address address)
{
    struct loaded_module module;
    bool is_relocated = false;
    return (own_modules_find(address, &module, &is_relocated) && is_relocated) ||
           find_unannounced(address, &module);
}

void target_init_self(struct target *target)
{
    target->find_module = find_module_in_self;
    long length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", target->executable,
                          sizeof target->executable - 1);
    target->executable[length > 0 ? length : 0] = '\0';
    if (syscall(SYS_getcwd, target->directory, sizeof target->directory) < 0)
        target->directory[0] = '\0';
}
