#include "symbolize/process/process_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uthash.h>

enum {
    PREFETCH_BATCH = 256
};

enum page_state {
    PAGE_NOT_COPIED,
    PAGE_COPIED,
    PAGE_UNREADABLE
};

struct page_copy {
    vm_address address;
    enum page_state state;
    bool is_used;
    struct page_copy *next_spare;
    UT_hash_handle hh;
    uint8_t bytes[READER_PAGE_SIZE];
};

/* A seccomp filter may kill for process_vm_readv. /proc gives the same bytes, a little slower. */
static bool is_filtered(void)
{
    static int seccomp_mode = -1;
    if (seccomp_mode < 0)
        seccomp_mode = prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L);
    return seccomp_mode != 0;
}

static ssize_t read_through_proc(struct process_memory *memory, vm_address address, void *out, size_t size)
{
    if (memory->file < 0) {
        char path[32];
        (void)snprintf(path, sizeof path, "/proc/%d/mem", memory->pid);
        memory->file = open(path, O_RDONLY | O_CLOEXEC);
    }
    ssize_t copied = memory->file < 0 ? -1 : pread(memory->file, out, size, (off_t)address);
    if (copied <= 0) /* with the errors that process_vm_readv would give */
        errno = copied == 0 || errno == ENOENT ? ESRCH : errno == EACCES || errno == EPERM ? EPERM : EFAULT;
    return copied;
}

size_t process_memory_read(struct process_memory *memory, vm_address address, void *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        struct iovec local = {(uint8_t *)out + done, size - done};
        struct iovec remote = {(void *)(address + done), size - done};
        ssize_t copied = is_filtered()
                             ? read_through_proc(memory, address + done, local.iov_base, local.iov_len)
                             : process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);
        if (copied <= 0) {
            memory->error = errno;
            break;
        }
        done += (size_t)copied;
    }
    return done;
}

static struct page_copy *entry_of(struct process_memory *memory, vm_address address)
{
    struct page_copy *page;
    HASH_FIND(hh, memory->pages, &address, sizeof address, page);
    if (page || (memory->page_limit && HASH_COUNT(memory->pages) >= memory->page_limit))
        return page;
    page = memory->spare_pages ? memory->spare_pages : allocate(1, sizeof *page);
    memory->spare_pages = page->next_spare;
    page->address = address;
    page->state = PAGE_NOT_COPIED;
    page->is_used = false;
    HASH_ADD(hh, memory->pages, address, sizeof address, page);
    return page;
}

static const uint8_t *map_page(struct reader *reader, vm_address address)
{
    struct process_memory *memory = reader->context;
    struct page_copy *page = entry_of(memory, address);
    if (page)
        page->is_used = true;
    if (!page || (page->state == PAGE_NOT_COPIED && memory->is_frozen)) {
        memory->refused_count++;
        return NULL;
    }
    if (page->state == PAGE_NOT_COPIED)
        page->state = process_memory_read(memory, address, page->bytes, READER_PAGE_SIZE) == READER_PAGE_SIZE
                          ? PAGE_COPIED
                          : PAGE_UNREADABLE;
    return page->state == PAGE_COPIED ? page->bytes : NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct page_copy *const *a = left, *const *b = right;
    return ((*a)->address > (*b)->address) - ((*a)->address < (*b)->address);
}

/* Neighbours go in one range: for each range the kernel takes a lock that the process needs for mprotect. */
static ssize_t copy_at_once(pid_t pid, struct page_copy **pages, size_t count)
{
    struct iovec local[PREFETCH_BATCH], remote[PREFETCH_BATCH];
    size_t range_count = 0;
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){pages[i]->bytes, READER_PAGE_SIZE};
        if (i && pages[i]->address == pages[i - 1]->address + READER_PAGE_SIZE)
            remote[range_count - 1].iov_len += READER_PAGE_SIZE;
        else
            remote[range_count++] = (struct iovec){(void *)pages[i]->address, READER_PAGE_SIZE};
    }
    return process_vm_readv(pid, local, count, remote, range_count, 0);
}

/* The kernel stops at the first page that it cannot read, so continue after that page. */
static void copy_batch(struct process_memory *memory, struct page_copy **pages, size_t count)
{
    qsort(pages, count, sizeof *pages, compare_addresses); /* NOLINT(bugprone-sizeof-expression): pointers */
    for (size_t next = 0; next < count;) {
        ssize_t copied = is_filtered() ? 0 : copy_at_once(memory->pid, pages + next, count - next);
        for (; copied >= READER_PAGE_SIZE && next < count; copied -= READER_PAGE_SIZE)
            pages[next++]->state = PAGE_COPIED;
        if (next == count)
            break;
        struct page_copy *page = pages[next++];
        size_t size = process_memory_read(memory, page->address, page->bytes, READER_PAGE_SIZE);
        page->state = size == READER_PAGE_SIZE ? PAGE_COPIED : PAGE_UNREADABLE;
    }
}

void process_memory_prefetch(struct process_memory *memory, const vm_address *pages, size_t count)
{
    struct page_copy *batch[PREFETCH_BATCH];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct page_copy *page = entry_of(memory, pages[i] & -(vm_address)READER_PAGE_SIZE);
        if (page && page->state == PAGE_NOT_COPIED)
            batch[size++] = page;
        if (size == PREFETCH_BATCH || i + 1 == count) {
            copy_batch(memory, batch, size);
            size = 0;
        }
    }
}

void process_memory_used_pages(const struct process_memory *memory, page_list *out)
{
    for (const struct page_copy *page = memory->pages; page; page = page->hh.next)
        if (page->is_used && page->state != PAGE_UNREADABLE)
            *ARRAY_PUSH(*out) = page->address;
}

void process_memory_forget(struct process_memory *memory)
{
    for (struct page_copy *page = memory->pages; page; page = page->hh.next) {
        page->next_spare = memory->spare_pages;
        memory->spare_pages = page;
    }
    HASH_CLEAR(hh, memory->pages);
    reader_forget(&memory->reader);
    memory->is_frozen = false;
    memory->refused_count = 0;
    /* An open /proc/PID/mem still refers to the address space from before an exec. */
    if (memory->file >= 0)
        close(memory->file);
    memory->file = -1;
}

void process_memory_init(struct process_memory *memory, pid_t pid)
{
    *memory = (struct process_memory){
        .reader = {.map_page = map_page, .context = memory, .round = 1}, .pid = pid, .file = -1};
}

void process_memory_deinit(struct process_memory *memory)
{
    process_memory_forget(memory);
    while (memory->spare_pages) {
        struct page_copy *page = memory->spare_pages;
        memory->spare_pages = page->next_spare;
        free(page);
    }
}
