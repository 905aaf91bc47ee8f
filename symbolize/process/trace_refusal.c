#include "symbolize/process/trace_refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbolize/process/procfs.h"
#include "symbolize/process/thread_status.h"

/* Compares the real, effective and saved id on a line of the status file. `first` gets the real one. */
static bool has_only_id(pid_t pid, const char *name, unsigned id, unsigned *first)
{
    char line[256];
    bool is_same = true;
    FILE *file = process_file_open(pid, "status");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, name, strlen(name)) != 0)
            continue;
        char *next = line + strlen(name);
        *first = (unsigned)strtoul(next, NULL, 10);
        for (int i = 0; i < 3; i++)
            is_same &= strtoul(next, &next, 10) == id;
    }
    if (file)
        (void)fclose(file);
    return is_same;
}

static void read_name(pid_t pid, char name[16])
{
    FILE *file = process_file_open(pid, "comm");
    if (file && fgets(name, 16, file))
        name[strcspn(name, "\n")] = '\0';
    if (file)
        (void)fclose(file);
    for (char *letter = name; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
}

static void trace_facts_gather(pid_t pid, int error, struct trace_facts *out)
{
    uint64_t capabilities = thread_status_number(getpid(), "CapEff:", 16);
    *out = (struct trace_facts){.pid = pid,
                                .error = error,
                                .tracer = (pid_t)thread_status_number(pid, "TracerPid:", 10),
                                .yama_scope = kernel_setting("yama/ptrace_scope"),
                                .own_user = getuid(),
                                .has_more_capabilities =
                                    thread_status_number(pid, "CapPrm:", 16) & ~capabilities,
                                .has_capability = capabilities >> CAP_SYS_PTRACE & 1,
                                .is_filtered = thread_status_number(getpid(), "Seccomp:", 10)};
    unsigned group = 0;
    out->has_other_ids =
        !has_only_id(pid, "Uid:", getuid(), &out->user) || !has_only_id(pid, "Gid:", getgid(), &group);
    if (out->tracer)
        read_name(out->tracer, out->tracer_name);
    /* The files of a process that is not dumpable belong to root. */
    char path[32];
    struct stat file;
    (void)snprintf(path, sizeof path, "/proc/%d/mem", pid);
    out->is_dumpable = stat(path, &file) != 0 || file.st_uid == out->user;
}

static char *explain_missing_capability(const struct trace_facts *facts)
{
    const char *cure = facts->own_user == 0
                           ? "ljprof is root but lacks CAP_SYS_PTRACE: in a container, start it "
                             "with --cap-add SYS_PTRACE, or run ljprof on the host"
                           : "run ljprof with sudo";
    if (facts->user != facts->own_user)
        return format_text("process %d belongs to another user (uid %u): %s%s", facts->pid, facts->user, cure,
                           facts->is_dumpable && facts->user && !facts->yama_scope ? ", or as that user"
                                                                                   : "");
    if (facts->has_other_ids || !facts->is_dumpable)
        return format_text(
            "process %d has changed its user or group, or is not dumpable, so reading it takes "
            "CAP_SYS_PTRACE: %s",
            facts->pid, cure);
    if (facts->has_more_capabilities)
        return format_text("process %d has capabilities that ljprof has not: %s", facts->pid, cure);
    if (facts->yama_scope)
        return format_text(
            "Yama (kernel.yama.ptrace_scope is %ld) forbids reading process %d: %s; or allow it "
            "with 'sudo sysctl kernel.yama.ptrace_scope=0'",
            facts->yama_scope, facts->pid, cure);
    return NULL;
}

char *trace_facts_explain(const struct trace_facts *facts)
{
    if (facts->error == ESRCH || facts->error == ENOENT)
        return format_text("there is no process %d, or it has ended: check the number with ps", facts->pid);
    if (facts->error == ENOEXEC)
        return format_text("process %d is a 32-bit program: ljprof reads only 64-bit ones", facts->pid);
    if (facts->error != EPERM && facts->error != EACCES && facts->error != ENOSYS)
        return format_text("cannot stop process %d: %s", facts->pid, strerror(facts->error));
    if (facts->yama_scope >= 3)
        return format_text(
            "Yama (kernel.yama.ptrace_scope is 3) forbids everyone to read process %d, until the "
            "machine restarts: start the program under 'ljprof record', or preload the agent",
            facts->pid);
    if (facts->tracer)
        return format_text("process %d is already traced by %s (process %d), and can have only one tracer: "
                           "detach that first",
                           facts->pid, facts->tracer_name, facts->tracer);
    char *text = facts->has_capability ? NULL : explain_missing_capability(facts);
    return text ? text
                : format_text(
                      "the kernel refuses to let ljprof trace process %d, although users and "
                      "capabilities allow it: %s",
                      facts->pid,
                      facts->is_filtered
                          ? "ljprof runs under a seccomp filter; run it outside the sandbox or container"
                          : "look for a denial by AppArmor or SELinux in the kernel's log; a kernel "
                            "thread cannot be traced at all");
}

char *trace_refusal_text(pid_t pid, int error)
{
    struct trace_facts facts;
    trace_facts_gather(pid, error, &facts);
    return trace_facts_explain(&facts);
}

/* Another ljprof is a tracer for only microseconds at a time. */
static bool stays_traced(pid_t pid)
{
    for (int try = 0; try < 5; try++) {
        if (!thread_status_number(pid, "TracerPid:", 10))
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 3 * (long)MILLISECOND}, NULL);
    }
    return true;
}

/* Opening the memory takes the same permission as attaching. */
char *trace_refusal_check(pid_t pid)
{
    FILE *memory = process_file_open(pid, "mem");
    if (!memory)
        return trace_refusal_text(pid, errno);
    (void)fclose(memory);
    return stays_traced(pid) ? trace_refusal_text(pid, EPERM) : NULL;
}
