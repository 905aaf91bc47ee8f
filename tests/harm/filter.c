#include "filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const struct {
    const char *name;
    unsigned number;
    unsigned short comparison;
} calls[] = {{"perf_event_open", SYS_perf_event_open, BPF_JEQ},
             {"ptrace", SYS_ptrace, BPF_JEQ},
             {"process_vm_readv", SYS_process_vm_readv, BPF_JEQ},
             {"getrusage", SYS_getrusage, BPF_JEQ},
             {"shmget", SYS_shmget, BPF_JEQ},
             /* The first to come after it, on every processor. */
             {"since-4.18", __NR_pidfd_send_signal, BPF_JGE}};

bool forbid_call(const char *name, const char *action)
{
    unsigned result = strcmp(action, "kill") == 0     ? SECCOMP_RET_KILL_PROCESS
                      : strcmp(action, "absent") == 0 ? SECCOMP_RET_ERRNO | ENOSYS
                                                      : SECCOMP_RET_ERRNO | EPERM;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strcmp(name, calls[i].name) != 0)
            continue;
        struct sock_filter code[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | calls[i].comparison | BPF_K, calls[i].number, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, result),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog program = {sizeof code / sizeof *code, code};
        return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
               prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program, 0L, 0L) == 0;
    }
    return false;
}
