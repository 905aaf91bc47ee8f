#include "symbolize/process/guardian.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "symbolize/process/thread_status.h"

/* A guardian may outlive ljprof, and must not keep a pipe or a capture open. */
static void close_all_but(int kept)
{
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != kept && descriptor != dirfd(folder))
            close(descriptor);
    }
    if (folder)
        closedir(folder);
    int null;
    do
        null = open("/dev/null", O_RDWR);
    while (null >= 0 && null < STDERR_FILENO);
}

/* Under another name and command line, `killall -9 ljprof` and `pkill -9 -f ljprof` spare it. */
static void take_own_name(void)
{
    static const char name[] = "lj-guardian";
    struct thread_stat stat;
    prctl(PR_SET_NAME, name);
    if (thread_status_stat(&(struct thread_status){.pid = getpid(), .tid = getpid()}, &stat) &&
        stat.command_start <= (uint64_t)program_invocation_name &&
        (uint64_t)program_invocation_name < stat.command_end)
        strncpy((char *)stat.command_start, name, stat.command_end - stat.command_start - 1);
}

pid_t guardian_start(int *link)
{
    int ends[2];
    sigset_t all, before;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0) {
        setsid();
        take_own_name();
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* a seccomp filter may kill for ptrace */
        close_all_but(ends[1]);
        *link = ends[1];
        return 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (child < 0)
        close(ends[0]);
    *link = ends[0];
    return child;
}

bool guardian_parent_is_suspended(void)
{
    pid_t parent = getppid();
    return thread_status_state(&(struct thread_status){.pid = parent, .tid = parent}) == 'T';
}
