/* The reader of this process's own memory. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "inspect/memory/reader.h"

/* rt_sigprocmask copies the new mask in before it looks at `how`. With an invalid `how` it changes nothing,
 * and its error tells whether the address is readable. No seccomp filter forbids it. */
static const uint8_t *probe_page(struct reader *reader, vm_address page)
{
    enum {
        INVALID_HOW = -1,
        KERNEL_MASK_SIZE = 8
    };
    (void)reader;
    bool is_readable =
        syscall(SYS_rt_sigprocmask, INVALID_HOW, page, NULL, KERNEL_MASK_SIZE) < 0 && errno == EINVAL;
    return is_readable ? (const uint8_t *)page : NULL;
}

/* Clears reader->copy_guess if process_vm_readv fails for any reason but a bad address. */
static bool try_copy(struct reader *reader, vm_address address, void *out, size_t size)
{
    struct iovec local = {out, size};
    struct iovec remote = {(void *)address, size};
    /* Use the tid: the pid stops working once the main thread has exited. */
    long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1, &remote, 1, 0);
    if (copied < 0 && errno != EFAULT)
        reader->copy_guess = NULL;
    return copied == (long)size;
}

static bool copy_through_kernel(struct reader *reader, vm_address address, void *out, size_t size)
{
    return try_copy(reader, address, out, size) ||
           (!reader->copy_guess && reader_copy(reader, address, out, size));
}

/* For an emulator that looks at `how` first, where the probe would find every page readable. */
static const uint8_t *probe_page_by_copy(struct reader *reader, vm_address page)
{
    uint8_t byte;
    return reader->copy_guess && try_copy(reader, page, &byte, sizeof byte) ? (const uint8_t *)page : NULL;
}

static bool probe_works(struct reader *reader)
{
    return !probe_page(reader, -(vm_address)READER_PAGE_SIZE);
}

static const uint8_t *copy_page(struct reader *reader, vm_address page)
{
    uint8_t *copy = (uint8_t *)reader->context + reader_page_index(page) * READER_PAGE_SIZE;
    if (reader->copy_guess && try_copy(reader, page, copy, READER_PAGE_SIZE))
        return copy;
    if (reader->copy_guess)
        return NULL;
    reader->map_page = probe_works(reader) ? probe_page : probe_page_by_copy;
    return reader->map_page(reader, page);
}

void reader_init_self(struct reader *reader, bool may_copy)
{
    int saved_errno = errno;
    *reader = (struct reader){.copy_guess = may_copy ? copy_through_kernel : NULL, .round = 1};
    reader->map_page = probe_works(reader) ? probe_page : probe_page_by_copy;
    errno = saved_errno;
}

void reader_self_copy_pages(struct reader *reader, uint8_t *copies)
{
    reader->context = copies;
    reader->map_page = copy_page;
}
