#include "symbolize/process/process_target.h"

#include <errno.h>

#include "symbolize/process/procfs.h"
#include "symbolize/target/access.h"

void process_target_init(struct process_target *process, pid_t pid)
{
    process_memory_init(&process->memory, pid);
    remote_target_init(&process->remote, &process->memory.reader);
}

void process_target_deinit(struct process_target *process)
{
    remote_target_deinit(&process->remote);
    process_memory_deinit(&process->memory);
}

static void copy_path(char out[PATH_MAX], const char *path)
{
    (void)snprintf(out, PATH_MAX, "%s", path);
    cut_deleted_mark(out);
}

static void copy_link(char out[PATH_MAX], pid_t pid, const char *name)
{
    char *path = process_link(pid, name);
    copy_path(out, path ? path : "");
    free(path);
}

static bool may_be_module(const struct mapping *mapping)
{
    /* Reading a device's mapping may have side effects. */
    bool is_device = strncmp(mapping->name, "/dev/", 5) == 0 && strncmp(mapping->name, "/dev/shm/", 9) != 0;
    return !mapping->offset && mapping->is_private && *mapping->name == '/' && !is_device;
}

bool process_target_refresh(struct process_target *process)
{
    struct remote_target *remote = &process->remote;
    pid_t pid = process->memory.pid;
    struct mapping_reader reader;
    if (!mapping_reader_init(&reader, pid))
        return false;
    process_memory_forget(&process->memory);
    process->memory.error = ESRCH; /* a process that has ended has no mappings */
    for (struct mapping mapping; mapping_reader_next(&reader, &mapping);) {
        char path[PATH_MAX];
        if (strcmp(mapping.name, "[vdso]") == 0) {
            remote_target_list_module(remote, mapping.start, "linux-vdso.so.1");
        } else if (may_be_module(&mapping)) {
            copy_path(path, mapping.name);
            remote_target_list_module(remote, mapping.start, path);
        }
    }
    mapping_reader_deinit(&reader);
    remote_target_end_listing(remote);
    copy_link(remote->target.executable, pid, "exe");
    copy_link(remote->target.directory, pid, "cwd");
    errno = process->memory.error;
    return remote->modules.count > 0;
}
