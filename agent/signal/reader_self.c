/* The reader of this process's own memory. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/signal/reader.h"

/* rt_sigprocmask copies the new mask in before it looks at `how`. With an invalid `how` it changes nothing,
 * and its error tells whether the address is readable. That is several times cheaper than
 * process_vm_readv, and no seccomp filter forbids it. The page then stays readable during the walk: only
 * the interrupted thread frees the memory of its own VM and stack. */
static const uint8_t *probe_page(struct reader *reader, vm_address page)
{
    enum {
        INVALID_HOW = -1,
        KERNEL_MASK_SIZE = 8
    };
    (void)reader;
    long result = syscall(SYS_rt_sigprocmask, INVALID_HOW, page, NULL, KERNEL_MASK_SIZE);
    return result < 0 && errno == EINVAL ? (const uint8_t *)page : NULL;
}

/* A system call for each page would be half of what a sample costs. It is left out only on two grounds
 * together: the walker holds the address to be live, and that very address was live and readable a few walks
 * ago. So a wrong walk alone, as under a wrong layout, still cannot fault. */
static const uint8_t *probe_page_if_new(struct reader *reader, vm_address address)
{
    enum {
        RECENT_ROUNDS = 64
    };
    vm_address page = address & -(vm_address)READER_PAGE_SIZE;
    uint64_t *entry =
        &reader->live_addresses[(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % READER_LIVE_ADDRESSES];
    bool is_recent =
        *entry / READER_PAGE_SIZE == address && reader->round - *entry % READER_PAGE_SIZE <= RECENT_ROUNDS;
    const uint8_t *bytes = is_recent ? (const uint8_t *)page : reader->map_page(reader, page);
    *entry = bytes ? address * READER_PAGE_SIZE + reader->round : 0;
    return bytes;
}

static bool copy_through_kernel(struct reader *reader, vm_address address, void *out, size_t size)
{
    struct iovec local = {out, size};
    struct iovec remote = {(void *)address, size};
    long copied = syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0);
    if (copied >= 0 || errno == EFAULT)
        return copied == (long)size;
    reader->copy_guess = NULL;
    return reader_copy(reader, address, out, size);
}

/* For an emulator that looks at `how` first, where the probe would find every page readable. */
static const uint8_t *probe_page_by_copy(struct reader *reader, vm_address page)
{
    uint8_t byte;
    struct iovec local = {&byte, 1};
    struct iovec remote = {(void *)page, 1};
    bool is_readable =
        reader->copy_guess && syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0) == 1;
    return is_readable ? (const uint8_t *)page : NULL;
}

void reader_init_self(struct reader *reader, bool may_copy)
{
    *reader = (struct reader){.map_page = probe_page,
                              .map_live_page = probe_page_if_new,
                              .copy_guess = may_copy ? copy_through_kernel : NULL,
                              .round = 1};
    int saved_errno = errno;
    if (probe_page(reader, -(vm_address)READER_PAGE_SIZE))
        reader->map_page = probe_page_by_copy;
    errno = saved_errno;
}
