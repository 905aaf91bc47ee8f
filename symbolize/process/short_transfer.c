#include "symbolize/process/short_transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "symbolize/process/procfs.h"

enum {
    MEMORY_DEVICES = 1, /* the major number of /dev/zero and /dev/urandom */
    LARGEST_TRANSFER = 0x7ffff000
};

static bool describe_file(pid_t tid, uint64_t descriptor, struct stat *out)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)descriptor);
    return stat(path, out) == 0;
}

static bool blocks(pid_t tid, uint64_t descriptor)
{
    char text[128];
    (void)snprintf(text, sizeof text, "fdinfo/%d", (int)descriptor);
    FILE *file = process_file_open(tid, text);
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    const char *flags = strstr(text, "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* Only a fatal signal cuts short a write to a regular file. */
static bool writes_all(pid_t tid, uint64_t descriptor, uint64_t flags)
{
    struct stat file;
    return !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_FASTOPEN)) && blocks(tid, descriptor) &&
           describe_file(tid, descriptor, &file) && !S_ISREG(file.st_mode);
}

/* MSG_WAITALL means nothing to a socket that keeps messages apart. The kernel names a socket's protocol in an
 * attribute; before Linux 5.15 it has one name for all Unix sockets, which are then left alone. */
static bool receives_all(pid_t tid, uint64_t descriptor, uint64_t flags)
{
    char path[64];
    char protocol[32] = "";
    if ((flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT | MSG_OOB)) != MSG_WAITALL)
        return false;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)descriptor);
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (strstr(protocol, "TCP") || strstr(protocol, "STREAM")) && blocks(tid, descriptor);
}

static bool reads_all(pid_t tid, uint64_t descriptor)
{
    struct stat file;
    return describe_file(tid, descriptor, &file) && S_ISCHR(file.st_mode) &&
           major(file.st_rdev) == MEMORY_DEVICES && minor(file.st_rdev) <= 9;
}

static bool read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    FILE *file = process_file_open(tid, "mem");
    bool is_read = file && pread(fileno(file), out, size, (off_t)address) == (ssize_t)size;
    if (file)
        (void)fclose(file);
    return is_read;
}

/* The target's memory is never written, so a list of buffers is finished one buffer at a time. */
static bool next_buffer(pid_t tid, uint64_t list, uint64_t count, uint64_t done, struct system_call *rest)
{
    struct iovec buffers[IOV_MAX];
    if (count > IOV_MAX || !read_memory(tid, list, buffers, count * sizeof *buffers))
        return false;
    for (size_t i = 0; i < count; done -= buffers[i++].iov_len) {
        if (done < buffers[i].iov_len) {
            rest->arguments[1] = (uint64_t)buffers[i].iov_base + done;
            rest->arguments[2] = buffers[i].iov_len - done;
            return true;
        }
    }
    return false;
}

/* A seccomp filter that allows the call on a message may kill for the one on a buffer. */
static bool rest_of_message(pid_t tid, const struct system_call *call, uint64_t done,
                            struct system_call *rest)
{
    const uint64_t *given = call->arguments;
    bool sends = call->number == SYS_sendmsg;
    struct msghdr message;
    *rest = (struct system_call){sends ? SYS_sendto : SYS_recvfrom, {given[0], 0, 0, given[2]}};
    return (sends ? writes_all(tid, given[0], given[2]) : receives_all(tid, given[0], given[2])) &&
           read_memory(tid, given[1], &message, sizeof message) && (sends || !message.msg_controllen) &&
           next_buffer(tid, (uint64_t)message.msg_iov, message.msg_iovlen, done, rest) &&
           !thread_status_number(tid, "Seccomp:", 10);
}

/* The buffer is argument `index`, and its size the next. */
static void skip_done(struct system_call *rest, int index, uint64_t done)
{
    rest->arguments[index] += done;
    rest->arguments[index + 1] -= done;
}

bool transfer_may_be_short(const struct system_call *call, uint64_t done)
{
    const uint64_t *given = call->arguments;
    if (done >= LARGEST_TRANSFER)
        return false;
    switch (call->number) {
    case SYS_write:
    case SYS_sendto:
        return done < given[2];
    case SYS_read: /* the devices give whole pages until they are interrupted */
        return done < given[2] && done % (uint64_t)getpagesize() == 0;
    case SYS_recvfrom:
        return done < given[2] && given[3] & MSG_WAITALL;
    case SYS_getrandom:
        return done < given[1];
    case SYS_sendfile:
        return done < given[3];
    default:
        return call->number == SYS_writev || call->number == SYS_sendmsg || call->number == SYS_recvmsg;
    }
}

bool short_transfer_rest(pid_t tid, const struct system_call *call, uint64_t done, struct system_call *rest)
{
    const uint64_t *given = call->arguments;
    struct stat file;
    *rest = *call;
    skip_done(rest, call->number == SYS_getrandom ? 0 : 1, done);
    switch (call->number) {
    case SYS_write:
        return writes_all(tid, given[0], 0);
    case SYS_sendto:
        return writes_all(tid, given[0], given[3]);
    case SYS_read:
        return reads_all(tid, given[0]);
    case SYS_recvfrom:
        return receives_all(tid, given[0], given[3]);
    case SYS_getrandom:
        return true;
    case SYS_writev:
        rest->number = SYS_write;
        return writes_all(tid, given[0], 0) && next_buffer(tid, given[1], given[2], done, rest);
    case SYS_sendmsg:
    case SYS_recvmsg:
        return rest_of_message(tid, call, done, rest);
    case SYS_sendfile: /* the kernel has moved the offset on; into a pipe it sends only what fits */
        *rest = *call;
        rest->arguments[3] -= done;
        return blocks(tid, given[0]) && describe_file(tid, given[0], &file) && !S_ISFIFO(file.st_mode);
    default:
        return false;
    }
}
