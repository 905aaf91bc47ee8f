/* Why a process may not be stopped or read, and what to do about it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* All that the kernel's decision depends on, as far as it can be seen. */
struct trace_facts {
    pid_t pid;
    int error;
    pid_t tracer; /* that is attached already */
    char tracer_name[16];
    long yama_scope;
    uid_t own_user, user;
    bool has_other_ids; /* a user or group id of the process is not ours */
    bool is_dumpable;
    bool has_more_capabilities; /* than we have */
    bool has_capability;        /* we have CAP_SYS_PTRACE */
    bool is_filtered;           /* we are under seccomp */
};

char *trace_facts_explain(const struct trace_facts *facts);

/* For the errno of a ptrace call, or of opening the process's memory. The caller frees the text. */
char *trace_refusal_text(pid_t pid, int error);

/* Finds out without touching the process. Returns NULL if it may be stopped, and otherwise as above. */
char *trace_refusal_check(pid_t pid);
