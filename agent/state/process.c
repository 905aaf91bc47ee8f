#include "agent/state/process.h"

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
    return (uint32_t)getpid() == this_process.identity.pid;
}
