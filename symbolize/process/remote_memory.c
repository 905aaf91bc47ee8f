#include "symbolize/process/remote_memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uthash.h>

#include "base/allocate.h"

enum {
    MAX_PAGES = 2048
};

struct remote_page {
    vm_address address;
    bool is_readable;
    UT_hash_handle hh;
    uint8_t bytes[REMOTE_PAGE_SIZE];
};

void remote_memory_deinit(struct remote_memory *memory)
{
    struct remote_page *page = memory->pages;
    HASH_CLEAR(hh, memory->pages);
    while (page) {
        struct remote_page *next = page->hh.next;
        free(page);
        page = next;
    }
    memset(memory->recent, 0, sizeof memory->recent);
}

/* A seccomp filter may kill for process_vm_readv. /proc gives the same bytes, a little slower. */
static bool read_page(pid_t pid, vm_address address, uint8_t *out)
{
    static int seccomp_mode = -1;
    if (seccomp_mode < 0)
        seccomp_mode = prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L);
    if (seccomp_mode == 0) {
        struct iovec local = {out, REMOTE_PAGE_SIZE};
        struct iovec remote = {(void *)address, REMOTE_PAGE_SIZE};
        return process_vm_readv(pid, &local, 1, &remote, 1, 0) == REMOTE_PAGE_SIZE;
    }
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_read = pread(file, out, REMOTE_PAGE_SIZE, (off_t)address) == REMOTE_PAGE_SIZE;
    close(file);
    return is_read;
}

const uint8_t *remote_page(struct remote_memory *memory, vm_address address)
{
    struct remote_page *page;
    HASH_FIND(hh, memory->pages, &address, sizeof address, page);
    if (!page) {
        if (!address || HASH_COUNT(memory->pages) == MAX_PAGES)
            return NULL;
        page = allocate(1, sizeof *page);
        page->address = address;
        page->is_readable = read_page(memory->pid, address, page->bytes);
        HASH_ADD(hh, memory->pages, address, sizeof address, page);
    }
    const uint8_t *bytes = page->is_readable ? page->bytes : NULL;
    memory->recent[address / REMOTE_PAGE_SIZE % REMOTE_RECENT_PAGES] = (struct recent_page){address, bytes};
    return bytes;
}

bool remote_copy(struct remote_memory *memory, vm_address address, void *out, size_t size)
{
    for (uint8_t *next = out; size;) {
        size_t offset = address % REMOTE_PAGE_SIZE;
        size_t part = size < REMOTE_PAGE_SIZE - offset ? size : REMOTE_PAGE_SIZE - offset;
        const uint8_t *bytes = remote_page(memory, address - offset);
        if (!bytes)
            return false;
        memcpy(next, bytes + offset, part);
        next += part;
        address += part;
        size -= part;
    }
    return true;
}
