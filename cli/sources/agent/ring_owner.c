#include "cli/sources/agent/ring_owner.h"

#include <errno.h>
#include <signal.h>

#include "cli/sources/agent/owner.h"
#include "cli/sources/processes.h"

void ring_owner_define(const struct rings *rings, struct ring_reader *reader)
{
    owner_define(rings->sink, &reader->process, &reader->thread, reader->pid, &reader->owner);
}

/* A process that has exited is judged by the parent that it had. Once wanted, a process and its children stay
 * wanted even if it is orphaned, as a server's new master is when the old one exits. */
static bool is_in_family(const struct rings *rings, const struct ring_reader *reader)
{
    pid_t root = rings->only_under;
    pid_t parent = (uint32_t)reader->pid == reader->process.pid ? (pid_t)reader->process.parent : 0;
    return !root || process_descends_from(reader->pid, root) ||
           (parent && process_descends_from(parent, root)) ||
           missed_time_watches(rings->missed, reader->pid) || missed_time_watches(rings->missed, parent);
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
    if (reader->process.epoch == rings->epoch && is_in_family(rings, reader))
        missed_time_watch(rings->missed, reader->pid, &reader->process);
    return true;
}

bool ring_owner_is_wanted(const struct rings *rings, const struct ring_reader *reader)
{
    return reader->thread.epoch == rings->epoch && is_in_family(rings, reader);
}

bool ring_owner_has_ended(const struct ring_reader *reader)
{
    if (reader->pid <= 0)
        return false;
    bool knows_thread = (uint32_t)reader->pid == reader->process.pid && reader->thread.tid;
    int result = knows_thread ? tgkill(reader->pid, (pid_t)reader->thread.tid, 0) : kill(reader->pid, 0);
    return result != 0 && errno == ESRCH;
}
