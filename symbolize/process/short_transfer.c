#include "symbolize/process/short_transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "symbolize/process/open_file.h"
#include "symbolize/process/procfs.h"

enum {
    MEMORY_DEVICES = 1, /* the major number of /dev/zero and /dev/urandom */
    LARGEST_TRANSFER = 0x7ffff000,
    AIO_EVENT_SIZE = 32,
    /* Flags of io_uring_enter. With the second, the first argument is no descriptor. */
    RING_WAITS = 1 << 0,
    RING_IS_REGISTERED = 1 << 4,
    CALL_IO_URING_ENTER = 426 /* on every processor; old headers lack it */
};

static bool is_socket(pid_t tid, uint64_t descriptor)
{
    return S_ISSOCK(open_file_status(tid, descriptor).st_mode);
}

/* Only a fatal signal cuts short a write to a regular file. */
static bool writes_all(pid_t tid, uint64_t descriptor, uint64_t flags)
{
    return !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_FASTOPEN)) && open_file_blocks(tid, descriptor) &&
           !S_ISREG(open_file_status(tid, descriptor).st_mode);
}

/* MSG_WAITALL means nothing to a socket that keeps messages apart. */
static bool receives_all(pid_t tid, uint64_t descriptor, uint64_t flags)
{
    return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT | MSG_OOB)) == MSG_WAITALL &&
           open_socket_is_stream(tid, descriptor) && open_file_blocks(tid, descriptor);
}

static bool reads_all(pid_t tid, uint64_t descriptor)
{
    struct stat file = open_file_status(tid, descriptor);
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES && minor(file.st_rdev) <= 9;
}

/* Into a pipe, the kernel moves only what fits. */
static bool takes_all(pid_t tid, uint64_t descriptor)
{
    return open_file_blocks(tid, descriptor) && !S_ISFIFO(open_file_status(tid, descriptor).st_mode);
}

static bool read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    FILE *file = process_file_open(tid, "mem");
    bool is_read = file && pread(fileno(file), out, size, (off_t)address) == (ssize_t)size;
    if (file)
        (void)fclose(file);
    return is_read;
}

/* Takes what is done from the argument `index`, which is the count. */
static void reduce(struct transfer_part *part, int index, uint64_t done)
{
    part->size = part->call.arguments[index] -= done;
}

/* The array is argument `index`, and its count the next. */
static void skip_done(struct transfer_part *part, int index, uint64_t done, size_t item_size)
{
    part->call.arguments[index] += done * item_size;
    reduce(part, index + 1, done);
}

/* The target's memory is never written, so a list of buffers is finished one buffer at a time. */
static bool next_buffer(pid_t tid, uint64_t list, uint64_t count, uint64_t done, struct transfer_part *part)
{
    struct iovec buffers[IOV_MAX];
    if (count > IOV_MAX || !read_memory(tid, list, buffers, count * sizeof *buffers))
        return false;
    for (size_t i = 0; i < count; done -= buffers[i++].iov_len) {
        if (done < buffers[i].iov_len) {
            part->call.arguments[1] = (uint64_t)buffers[i].iov_base;
            part->call.arguments[2] = buffers[i].iov_len;
            skip_done(part, 1, done, 1);
            return true;
        }
    }
    return false;
}

/* A seccomp filter that allows the call on a message may kill for the one on a buffer. */
static bool rest_of_message(pid_t tid, const struct system_call *call, uint64_t done,
                            struct transfer_part *part)
{
    const uint64_t *given = call->arguments;
    bool sends = call->number == SYS_sendmsg;
    struct msghdr message;
    part->call = (struct system_call){sends ? SYS_sendto : SYS_recvfrom, {given[0], 0, 0, given[2]}};
    return (sends ? writes_all(tid, given[0], given[2]) : receives_all(tid, given[0], given[2])) &&
           read_memory(tid, given[1], &message, sizeof message) && (sends || !message.msg_controllen) &&
           next_buffer(tid, (uint64_t)message.msg_iov, message.msg_iovlen, done, part) &&
           !thread_status_number(tid, "Seccomp:", 10);
}

/* On a stream the last may be incomplete, and its count is in the target's memory, where it must stay. */
static bool has_sent_whole_messages(pid_t tid, uint64_t list, uint64_t done)
{
    struct mmsghdr last;
    struct transfer_part unsent;
    return read_memory(tid, list + (done - 1) * sizeof last, &last, sizeof last) &&
           !next_buffer(tid, (uint64_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen, last.msg_len, &unsent);
}

static bool has_time_left(pid_t tid, uint64_t timeout)
{
    struct timespec left;
    return !timeout || (read_memory(tid, timeout, &left, sizeof left) && (left.tv_sec || left.tv_nsec));
}

/* An interrupted recvmmsg also leaves its error in the socket, where the first part takes it. */
static bool rest_of_messages(pid_t tid, const struct system_call *call, uint64_t done,
                             struct transfer_part *part)
{
    const uint64_t *given = call->arguments;
    skip_done(part, 1, done, sizeof(struct mmsghdr));
    part->may_time_out = true;
    return open_file_blocks(tid, given[0]) &&
           (call->number == SYS_sendmmsg ? has_sent_whole_messages(tid, given[1], done)
                                         : has_time_left(tid, given[4]));
}

/* The calls that move data inside the kernel have moved their offsets on. */
static bool rest_in_kernel(pid_t tid, const struct system_call *call, uint64_t done,
                           struct transfer_part *part)
{
    bool is_sendfile = call->number == SYS_sendfile;
    uint64_t destination = call->arguments[is_sendfile ? 0 : 2];
    reduce(part, is_sendfile ? 3 : 4, done);
    if (call->number == SYS_splice) /* it takes only what is in the pipe */
        part->call.arguments[5] |= SPLICE_F_NONBLOCK;
    part->may_time_out = is_socket(tid, destination);
    return takes_all(tid, destination);
}

static bool rest_of_events(const struct system_call *call, uint64_t done, struct transfer_part *part)
{
    reduce(part, 2, done);
    reduce(part, 1, done);
    part->call.arguments[3] += done * AIO_EVENT_SIZE;
    part->may_time_out = call->arguments[4];
    return true;
}

/* The call counts what it has submitted, and does not tell that its wait was interrupted. */
static bool rest_of_ring_wait(pid_t tid, const struct system_call *call, struct transfer_part *part)
{
    part->call.arguments[1] = 0;
    part->may_time_out = true;
    return open_ring_lacks_completions(tid, call->arguments[0], (uint32_t)call->arguments[2]);
}

bool transfer_may_be_short(const struct system_call *call, int64_t result)
{
    const uint64_t *given = call->arguments;
    uint64_t done = (uint64_t)result;
    if (call->number == CALL_IO_URING_ENTER)
        return done == (uint32_t)given[1] && (uint32_t)given[2] &&
               (given[3] & (RING_WAITS | RING_IS_REGISTERED)) == RING_WAITS;
    if (!done || done >= LARGEST_TRANSFER)
        return false;
    /* The devices give whole pages until they are interrupted. */
    bool is_in_pages = done % (uint64_t)getpagesize() == 0;
    switch (call->number) {
    case SYS_write:
    case SYS_sendto:
        return done < given[2];
    case SYS_read:
    case SYS_pread64:
        return done < given[2] && is_in_pages;
    case SYS_readv:
        return is_in_pages;
    case SYS_recvfrom:
        return done < given[2] && given[3] & MSG_WAITALL;
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        return done < (uint32_t)given[2] && done < IOV_MAX && !(given[3] & (MSG_DONTWAIT | MSG_WAITFORONE));
    case SYS_getrandom:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return done < given[1];
    case SYS_sendfile:
        return done < given[3];
    case SYS_splice:
    case SYS_copy_file_range:
        return done < given[4];
    default:
        return call->number == SYS_writev || call->number == SYS_sendmsg || call->number == SYS_recvmsg;
    }
}

bool call_may_wait_on_socket(long number)
{
    switch (number) {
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
        return true;
    default:
        return false;
    }
}

bool timeout_looks_like_cut(pid_t tid, const struct system_call *call)
{
    const uint64_t *given = call->arguments;
    switch (call->number) {
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return given[4];
    case CALL_IO_URING_ENTER:
        return true;
    case SYS_splice:
        return is_socket(tid, given[0]) || is_socket(tid, given[2]);
    default:
        return call_may_wait_on_socket(call->number) && is_socket(tid, given[0]);
    }
}

static bool rest_on_descriptor(pid_t tid, const struct system_call *call, uint64_t done,
                               struct transfer_part *part)
{
    const uint64_t *given = call->arguments;
    skip_done(part, 1, done, 1);
    switch (call->number) {
    case SYS_write:
        return writes_all(tid, given[0], 0);
    case SYS_sendto:
        return writes_all(tid, given[0], given[3]);
    case SYS_read:
    case SYS_pread64:
        return reads_all(tid, given[0]);
    case SYS_recvfrom:
        return receives_all(tid, given[0], given[3]);
    case SYS_readv:
        part->call.number = SYS_read;
        return reads_all(tid, given[0]) && next_buffer(tid, given[1], given[2], done, part);
    case SYS_writev:
        part->call.number = SYS_write;
        return writes_all(tid, given[0], 0) && next_buffer(tid, given[1], given[2], done, part);
    default:
        return rest_of_message(tid, call, done, part);
    }
}

bool short_transfer_rest(pid_t tid, const struct system_call *call, uint64_t done, struct transfer_part *out)
{
    *out = (struct transfer_part){.call = *call};
    switch (call->number) {
    case SYS_getrandom:
        skip_done(out, 0, done, 1);
        return true;
    case SYS_sendfile:
    case SYS_splice:
    case SYS_copy_file_range:
        return rest_in_kernel(tid, call, done, out);
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return rest_of_events(call, done, out);
    case CALL_IO_URING_ENTER:
        return rest_of_ring_wait(tid, call, out);
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        return rest_of_messages(tid, call, done, out);
    default:
        if (!rest_on_descriptor(tid, call, done, out))
            return false;
        out->may_time_out = is_socket(tid, call->arguments[0]);
        return true;
    }
}
