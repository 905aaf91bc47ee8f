#include "symbolize/process/arch/arm64/signal_return.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LARGEST_SIGNAL_FRAME = 16384, /* with the longest vector registers */
    SMALLEST_PAGE = 4096,
    EPOLL_PWAIT2 = 441
};

static bool copy_from(pid_t tid, uint64_t address, void *out, size_t size)
{
    return process_vm_readv(tid, &(struct iovec){out, size}, 1, &(struct iovec){(void *)address, size}, 1,
                            0) == (ssize_t)size;
}

/* The frame of the signal is still below the stack pointer, with the very registers that the thread has. So
 * may an older one be, but then the program has had this result at this place before. */
static bool has_signal_frame(pid_t tid, const struct user_regs_struct *saved)
{
    uint8_t bytes[LARGEST_SIGNAL_FRAME];
    for (uint64_t start = saved->sp - sizeof bytes; start < saved->sp;
         start = (start | (SMALLEST_PAGE - 1)) + 1)
        if (copy_from(tid, start, bytes, saved->sp - start))
            return memmem(bytes, saved->sp - start, saved, offsetof(struct user_regs_struct, pstate));
    return false;
}

static bool is_descriptor_of(pid_t tid, uint64_t descriptor, const char *kind)
{
    char path[64];
    char name[32] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)descriptor);
    return readlink(path, name, sizeof name - 1) > 0 && strstr(name, kind);
}

/* Whether a stop, as well as a handler, can end this call with this result, and the first argument suits it.
 * signal(7) lists the calls that a stop makes fail. */
static bool could_be_from_stop(pid_t tid, const struct system_call *call, int64_t result)
{
    uint64_t first = call->arguments[0];
    uint8_t byte;
    switch (call->number) {
    case SYS_epoll_pwait:
    case EPOLL_PWAIT2:
        return is_descriptor_of(tid, first, "[eventpoll]");
    case SYS_io_uring_enter:
        return is_descriptor_of(tid, first, "[io_uring]");
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
        return copy_from(tid, first, &byte, 1);
    case SYS_getrandom:
        return copy_from(tid, first, &byte, 1) && copy_from(tid, first + call->arguments[1] - 1, &byte, 1);
    case SYS_semop:
    case SYS_semtimedop:
        return true;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return is_descriptor_of(tid, first, result == -EINTR ? "socket:" : "");
    default:
        return false;
    }
}

/* A handler may have run on a signal stack, and no tracer can learn where that is. The argument has to tell.
 */
bool may_have_returned_from_signal(pid_t tid, const struct traced_registers *registers,
                                   const struct system_call *call)
{
    return thread_status_number(tid, "SigCgt:", 16) &&
           (!could_be_from_stop(tid, call, traced_result(registers)) ||
            has_signal_frame(tid, &registers->saved));
}
