#include "agent/state/process.h"

#include <sys/syscall.h>

struct process_listing this_process;
struct target own_view;

void note_problem(enum session_problem problem)
{
    struct session *session = current_session();
    if (session)
        atomic_fetch_or(&session->problems, problem);
}

bool is_own_process(void)
{
    /* An old glibc's getpid answers from a cache, which a raw clone leaves stale. */
    return (uint32_t)syscall(SYS_getpid) == this_process.identity.pid;
}
