#include "symbolize/core/core_access.h"

#include <fcntl.h>

static struct reader *open_memory(const struct target_access *access,
                                  size_t page_limit __attribute__((unused)))
{
    struct core_target *core = access->context;
    return &core->reader;
}

static void close_memory(struct reader *reader __attribute__((unused)))
{
}

static int open_root(const struct target_access *access)
{
    const struct core_target *core = access->context;
    return open(core->search.root ? core->search.root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static struct mapped_file find_mapped_file(const struct target_access *access, vm_address address)
{
    const struct core_target *core = access->context;
    struct mapped_file file = {.descriptor = -1};
    struct loaded_module loaded;
    if (!core->remote.target.find_module(&core->remote.target, address, &loaded))
        return file;
    for (size_t i = 0; i < core->memory.modules.count && !file.path; i++) {
        const struct core_module *module = &core->memory.modules.items[i];
        if (module->start < (loaded.start & -(vm_address)READER_PAGE_SIZE) || module->start >= loaded.end)
            continue;
        file.path = copy_text(module->path);
        file.is_deleted = strcmp(module->path, module->mapped_as) != 0;
        file.descriptor = module->descriptor < 0 ? -1 : fcntl(module->descriptor, F_DUPFD_CLOEXEC, 0);
    }
    return file;
}

static char *copy_if_absolute(const char *path)
{
    return *path == '/' ? copy_text(path) : NULL;
}

static char *directory(const struct target_access *access)
{
    return copy_if_absolute(((const struct core_target *)access->context)->remote.target.directory);
}

static char *executable(const struct target_access *access)
{
    return copy_if_absolute(((const struct core_target *)access->context)->remote.target.executable);
}

/* A core file holds only the start of the command line. */
static FILE *open_arguments(const struct target_access *access __attribute__((unused)))
{
    return NULL;
}

struct target_access core_access(struct core_target *core)
{
    static const struct target_methods methods = {open_memory, close_memory, open_root,     find_mapped_file,
                                                  directory,   executable,   open_arguments};
    return (struct target_access){.methods = &methods, .id = (uintptr_t)core, .context = core};
}
