/* The reader of this process's own memory. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "inspect/memory/reader.h"

/* rt_sigprocmask copies the new mask in before it looks at `how`. With an invalid `how` it changes nothing,
 * and its error tells whether the address is readable. That is several times cheaper than
 * process_vm_readv, and no seccomp filter forbids it. The page then stays readable during the walk: only
 * the interrupted thread frees the memory of its own VM and stack. */
static bool can_read_word(vm_address address)
{
    enum {
        INVALID_HOW = -1,
        KERNEL_MASK_SIZE = 8
    };
    return syscall(SYS_rt_sigprocmask, INVALID_HOW, address, NULL, KERNEL_MASK_SIZE) < 0 && errno == EINVAL;
}

static bool was_in_last_walk(const struct reader *reader, vm_address page)
{
    return page && reader_page_of(reader, page)->key == page + reader->round - 1;
}

/* These calls are the dearest part of a sample. A word that lies across two pages asks for both, so a
 * neighbour that is likely to be wanted comes free. */
static const uint8_t *probe_page(struct reader *reader, vm_address page)
{
    vm_address above = page + READER_PAGE_SIZE;
    vm_address neighbour = was_in_last_walk(reader, above) ? above : page - READER_PAGE_SIZE;
    if (was_in_last_walk(reader, neighbour) && can_read_word((neighbour == above ? above : page) - 4))
        reader_enter_page(reader, neighbour, (const uint8_t *)neighbour);
    else if (!can_read_word(page))
        return NULL;
    return (const uint8_t *)page;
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
    *reader = (struct reader){
        .map_page = probe_page, .copy_guess = may_copy ? copy_through_kernel : NULL, .round = 1};
    int saved_errno = errno;
    if (probe_page(reader, -(vm_address)READER_PAGE_SIZE))
        reader->map_page = probe_page_by_copy;
    errno = saved_errno;
}
