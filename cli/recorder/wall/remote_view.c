#include "cli/recorder/wall/remote_view.h"

/* The walker checks all that a layout and a map lead it to, so the host's copies need no trust. */
static void follow_build(struct remote_view *remote, int index, const struct vm_build *theirs)
{
    struct vm_build *ours = &remote->process.remote.target.builds[index];
    struct remote_build *tables = &remote->builds[index];
    if (ours->interpreter_start == theirs->interpreter_start && ours->map &&
        tables->is_own_map == !!theirs->map)
        return;
    *ours = (struct vm_build){.layout = &tables->layout,
                              .module_start = theirs->module_start,
                              .module_end = theirs->module_end,
                              .session_index = theirs->session_index};
    tables->is_own_map = theirs->map;
    if (reader_copy(&remote->process.memory.reader,
                    theirs->map ? (vm_address)theirs->map : theirs->shared_map, &tables->map,
                    sizeof tables->map))
        ours->map = &tables->map;
    if (reader_copy(&remote->process.memory.reader, (vm_address)theirs->layout, &tables->layout,
                    sizeof tables->layout))
        ours->interpreter_start = theirs->interpreter_start;
}

bool remote_view_update(struct remote_view *remote)
{
    enum {
        FIRST = offsetof(struct target, module_generation)
    };
    struct target theirs;
    process_memory_forget(&remote->process.memory);
    if (!reader_copy(&remote->process.memory.reader, remote->agent_view + FIRST, (char *)&theirs + FIRST,
                     sizeof theirs - FIRST))
        return false;
    if (!remote->process.remote.modules.count || theirs.module_generation != remote->agent_generation)
        process_target_refresh(&remote->process);
    remote->agent_generation = theirs.module_generation;
    for (int index = 0; index < TARGET_MAX_VM_BUILDS; index++)
        follow_build(remote, index, &theirs.builds[index]);
    return true;
}

void remote_view_init(struct remote_view *remote, pid_t pid, vm_address agent_view)
{
    process_target_init(&remote->process, pid);
    remote->agent_view = agent_view;
}

void remote_view_deinit(struct remote_view *remote)
{
    process_target_deinit(&remote->process);
}
