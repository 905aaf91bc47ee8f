#include "cli/recorder/wall/remote_reader.h"

#include <sys/uio.h>

bool remote_copy(pid_t pid, vm_address address, void *out, size_t size)
{
    struct iovec local = {out, size};
    struct iovec remote = {(void *)address, size};
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static const uint8_t *copy_page(struct reader *reader, vm_address page)
{
    struct remote_pages *pages = reader->context;
    for (uint32_t i = 0; i < pages->count; i++)
        if (pages->addresses[i] == page)
            return pages->bytes[i];
    if (pages->count == REMOTE_PAGES ||
        !remote_copy(pages->pid, page, pages->bytes[pages->count], READER_PAGE_SIZE))
        return NULL;
    pages->addresses[pages->count] = page;
    return pages->bytes[pages->count++];
}

void reader_init_remote(struct reader *reader, struct remote_pages *pages)
{
    *reader = (struct reader){.map_page = copy_page, .context = pages, .round = 1};
}

void remote_pages_begin(struct remote_pages *pages, pid_t pid)
{
    pages->pid = pid;
    pages->count = 0;
}
