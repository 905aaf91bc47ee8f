#include "cli/sources/agent/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/sources/processes.h"
#include "contract/session_segment.h"
#include "symbolize/process/procfs.h"

#define WITH_AGENT                                                                                           \
    "start it with 'ljprof record --paused -- COMMAND', or with LD_PRELOAD=libljprof.so and LJPROF_PAUSED=1"

struct search {
    struct session *found;
    pid_t busy_recorder;
    int error;
    bool has_agent;
};

/* A container has its own IPC namespace. The recorder stays in it, because it queries the
 * segment's id later. */
static bool enter_namespace(pid_t pid)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/ns/ipc", pid);
    struct stat ours;
    struct stat theirs;
    if (stat("/proc/self/ns/ipc", &ours) != 0 || stat(path, &theirs) != 0 || ours.st_ino == theirs.st_ino)
        return true;
    int space = open(path, O_RDONLY | O_CLOEXEC);
    bool entered = space >= 0 && setns(space, CLONE_NEWIPC) == 0;
    if (space >= 0)
        close(space);
    return entered;
}

/* In /proc/PID/maps a segment has its id in place of an inode. Of a store, only one page or a later
 * part is mapped. */
static bool is_segment(const struct mapping *mapping)
{
    return strcmp(mapping->name, "/SYSV00000000 (deleted)") == 0 && mapping->offset == 0 &&
           mapping->end - mapping->start > (uint64_t)getpagesize();
}

static bool has_recorder(struct session *session)
{
    uint32_t state = session->recorder_state;
    if (state == RECORDER_ABSENT || state == RECORDER_FAILED)
        return false;
    if (session->recorder_pid_namespace == pid_namespace_of(0))
        return process_runs(session->recorder_pid);
    return session_recorder_lives(session, monotonic_now());
}

static void consider_segment(struct search *search, pid_t pid, int id)
{
    struct session *session = enter_namespace(pid) ? session_attach(id) : NULL;
    if (!session) {
        search->error = errno;
        return;
    }
    if (has_recorder(session))
        search->busy_recorder = session->recorder_pid;
    /* The threads poll for a recording only in the session that the process started with. */
    if (session->origin != ORIGIN_API && !search->found)
        search->found = session;
    else
        session_detach(session);
}

static void search_process(struct search *search, pid_t pid)
{
    struct mapping_reader reader;
    if (!mapping_reader_init(&reader, pid)) {
        search->error = errno;
        return;
    }
    bool has_agent = false;
    struct search inside = {.has_agent = true};
    for (struct mapping mapping; mapping_reader_next(&reader, &mapping);) {
        has_agent |= strstr(mapping.name, "/libljprof.so") != NULL;
        if (is_segment(&mapping))
            consider_segment(&inside, pid, (int)mapping.inode);
    }
    if (has_agent)
        *search = inside;
    else if (inside.found)
        session_detach(inside.found);
    mapping_reader_deinit(&reader);
}

static void explain(const struct search *search, pid_t pid, struct option_error *error)
{
    bool is_refused = search->error == EACCES || search->error == EPERM;
    unsigned owner = (unsigned)thread_status_number(pid, "Uid:", 10);
    if (search->busy_recorder)
        option_error_set(error,
                         "process %d is already being recorded, by process %d: try again when that has ended",
                         pid, search->busy_recorder);
    else if (is_refused && geteuid() == 0 && owner)
        option_error_set(
            error,
            "may not record process %d, which belongs to uid %u: this root lacks the capabilities for that "
            "(CAP_SYS_PTRACE and CAP_IPC_OWNER, "
            "and CAP_SYS_ADMIN for another container). Run ljprof as that user, as with 'docker exec -u %u'",
            pid, owner, owner);
    else if (is_refused)
        option_error_set(error,
                         "may not record process %d: only the user who started it may, or root; a "
                         "container takes root",
                         pid);
    else if (search->error == EPROTO)
        option_error_set(error,
                         "process %d has the agent of another version of ljprof: use that version, or "
                         "restart the process",
                         pid);
    else
        option_error_set(error, "process %d has no agent that waits to record: " WITH_AGENT, pid);
}

static bool claim(struct search *search)
{
    struct session *session = search->found;
    uint32_t state = session->recorder_state;
    if (!search->busy_recorder && !has_recorder(session)) {
        session->heartbeat = monotonic_now();
        session->recorder_pid = getpid();
        session->recorder_pid_namespace = pid_namespace_of(0);
        if (atomic_compare_exchange_strong(&session->recorder_state, &state, RECORDER_STARTING))
            return true;
    }
    search->busy_recorder = search->busy_recorder ? search->busy_recorder : session->recorder_pid;
    session_detach(session);
    return false;
}

struct session *attach_to_process(pid_t pid, bool *is_denied, struct option_error *error)
{
    struct search search = {0};
    pid_list family = process_family(pid);
    for (size_t i = 0; i < family.count && !search.found && !search.busy_recorder; i++)
        if (family.items[i] != getpid())
            search_process(&search, family.items[i]);
    free(family.items);
    if (search.found && claim(&search)) {
        search.found->stop_wanted = false;
        return search.found;
    }
    *is_denied = search.has_agent && (search.error == EACCES || search.error == EPERM);
    explain(&search, pid, error);
    return NULL;
}
