#include "agent/state/pages.h"

#include <sys/mman.h>

#include "agent/state/process.h"
#include "base/page.h"

void *pages_map(size_t size)
{
    long pages = syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                         (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    if (pages == -1)
        note_problem(PROBLEM_NO_MEMORY);
    return pages == -1 ? NULL : (void *)pages;
}

void pages_touch(void *start, size_t size)
{
    /* In one access, since a read would take a fault of its own. */
    for (size_t offset = 0; offset < size; offset += SMALLEST_PAGE)
        atomic_fetch_or_explicit((volatile _Atomic char *)start + offset, 0, memory_order_relaxed);
}

void pages_unmap(void *pages, size_t size)
{
    syscall(SYS_munmap, pages, size);
}
