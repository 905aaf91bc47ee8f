#include "cli/sources/agent/death.h"

#include <sys/wait.h>

#include "cli/support/shell_status.h"
#include "cli/terminal/message.h"

#define IF_ONLY_HERE "If that happens only under ljprof, "
#define FROM_OUTSIDE "--sampler outside puts nothing into the program"

static const char *suspicion_of(int signal, uint32_t problems)
{
    bool is_fault = signal == SIGSEGV || signal == SIGBUS;
    if (signal == SIGSYS)
        return "SIGSYS. " IF_ONLY_HERE
               "its seccomp filter forbids a system call that the agent needs: " FROM_OUTSIDE;
    if (is_fault && problems & PROBLEM_READS_MAY_FAULT)
        return "a fault. " IF_ONLY_HERE "a sample may have read memory as it was unmapped: allow "
               "process_vm_readv in its seccomp filter; or " FROM_OUTSIDE;
    if (is_fault && problems & PROBLEM_ON_HOSTS_SIGNAL_STACK)
        return "a fault. " IF_ONLY_HERE
               "it may have freed a signal stack without disabling it: " FROM_OUTSIDE;
    return NULL;
}

void explain_death(const struct session *session, const char *command, int status, bool is_quiet)
{
    if (!session || !session->builds[0].key)
        return;
    /* A shell reports the death of its command in its own status. */
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - EXIT_SIGNALLED;
    const char *who = WIFSIGNALED(status) ? "" : "by its exit status, a child of ";
    const char *suspicion = is_quiet ? NULL : suspicion_of(signal, session->problems);
    if (signal == SIGPROF && session->signal == SIGNAL_PROF &&
        !(session->problems & PROBLEM_ENDED_BY_HOSTS_SIGNAL))
        print_error("%s%s was killed by SIGPROF, the signal that takes samples: it reset that signal in a "
                    "way that ljprof cannot see. "
                    "Record it with --signal URG, which is harmless when reset",
                    who, command);
    else if (suspicion)
        print_warning("%s%s was killed by %s", who, command, suspicion);
}
