#include "agent/state/pages.h"

#include <sys/mman.h>

#include "agent/state/process.h"

void *pages_map(size_t size)
{
    long pages = syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                         (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    if (pages == -1)
        note_problem(PROBLEM_NO_MEMORY);
    return pages == -1 ? NULL : (void *)pages;
}

void pages_unmap(void *pages, size_t size)
{
    syscall(SYS_munmap, pages, size);
}
