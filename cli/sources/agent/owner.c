#include "cli/sources/agent/owner.h"

#include "cli/sources/processes.h"

void owner_define(const struct sink *sink, const struct record_process *its_process,
                  const struct record_thread *its_thread, pid_t pid, struct sample_owner *owner)
{
    owner->tid = its_thread->tid;
    if (!sink->writer)
        return;
    bool is_renumbered = pid && (uint32_t)pid != its_process->pid;
    struct capture_process process = {.pid = pid ? (uint32_t)pid : its_process->pid,
                                      .instance = its_process->birth,
                                      .parent_pid =
                                          is_renumbered ? (uint32_t)process_parent(pid) : its_process->parent,
                                      .command = its_process->command};
    owner->process = capture_write(sink->writer, &process);
    struct capture_thread thread = {owner->process, its_thread->tid, its_thread->name};
    owner->thread = capture_write(sink->writer, &thread);
}
