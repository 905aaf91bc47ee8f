#include "cli/sources/agent/ring_owner.h"

#include <errno.h>
#include <signal.h>

#include "cli/sources/processes.h"

void ring_owner_define(const struct rings *rings, struct ring_reader *reader)
{
    reader->owner.tid = reader->thread.tid;
    if (!rings->sink->writer)
        return;
    bool is_renumbered = reader->pid && (uint32_t)reader->pid != reader->process.pid;
    struct capture_process process = {.pid = reader->pid ? (uint32_t)reader->pid : reader->process.pid,
                                      .instance = reader->process.birth,
                                      .parent_pid = is_renumbered ? (uint32_t)process_parent(reader->pid)
                                                                  : reader->process.parent,
                                      .command = reader->process.command};
    reader->owner.process = capture_write(rings->sink->writer, &process);
    struct capture_thread thread = {reader->owner.process, reader->thread.tid, reader->thread.name};
    reader->owner.thread = capture_write(rings->sink->writer, &thread);
}

bool ring_owner_read_process(const struct rings *rings, struct ring_reader *reader, uint32_t size)
{
    if (size != sizeof reader->process || reader->has_process)
        return false;
    memcpy(&reader->process, rings->payload, size);
    reader->process.command[PROCESS_MAX_COMMAND - 1] = '\0';
    reader->has_process = true;
    pid_t pid = (pid_t)(reader->process.pid & INT32_MAX);
    uint64_t space = reader->process.pid_namespace;
    reader->pid = space && rings->pid_namespace && space != rings->pid_namespace
                      ? process_from_namespace(space, pid)
                      : pid;
    return true;
}

/* A process that has ended since is judged by the parent that it had. */
bool ring_owner_is_wanted(const struct rings *rings, const struct ring_reader *reader)
{
    pid_t root = rings->only_under;
    return reader->thread.epoch == rings->epoch &&
           (!root || process_descends_from(reader->pid, root) ||
            ((uint32_t)reader->pid == reader->process.pid &&
             process_descends_from((pid_t)reader->process.parent, root)));
}

bool ring_owner_has_ended(const struct ring_reader *reader)
{
    if (reader->pid <= 0)
        return false;
    bool knows_thread = (uint32_t)reader->pid == reader->process.pid && reader->thread.tid;
    int result = knows_thread ? tgkill(reader->pid, (pid_t)reader->thread.tid, 0) : kill(reader->pid, 0);
    return result != 0 && errno == ESRCH;
}
