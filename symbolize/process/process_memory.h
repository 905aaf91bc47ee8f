/* The reader of another process. That process may be running, so what is read may be torn or stale.
 * Each page is copied at its first use, and then stays as it was until process_memory_forget. */
#pragma once

#include <sys/types.h>

#include "base/allocate.h"
#include "inspect/memory/reader.h"

struct process_memory {
    struct reader reader;
    pid_t pid;
    size_t page_limit;    /* 0, or how many pages may be copied before reads of other pages fail */
    bool is_frozen;       /* set it to have only the copies that exist: a read of any other page fails */
    size_t refused_count; /* reads that failed for one of those two reasons, and not for the address */
    int error;            /* of the latest copy that failed: EFAULT, EPERM, ESRCH */
    struct page_copy *pages, *spare_pages;
    int file; /* /proc/PID/mem, where process_vm_readv may not be used; else -1 */
};

typedef ARRAY(vm_address) page_list;

/* `memory` must not move afterwards. */
void process_memory_init(struct process_memory *memory, pid_t pid);
void process_memory_deinit(struct process_memory *memory);

/* Drops the copies, so that later reads see the process as it is then. */
void process_memory_forget(struct process_memory *memory);

/* Copies many pages in one system call. The pages that a walk used are a good guess for the next one. */
void process_memory_prefetch(struct process_memory *memory, const vm_address *pages, size_t count);

/* Appends the pages that were asked for since process_memory_forget, except unreadable ones. */
void process_memory_used_pages(const struct process_memory *memory, page_list *out);

/* Reads straight from the process, and keeps no copy. Returns how many bytes it could read. */
size_t process_memory_read(struct process_memory *memory, vm_address address, void *out, size_t size);
