#include "symbolize/process/touched_pages.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/allocate.h"

int page_map_open(pid_t pid)
{
    char *path = format_text("/proc/%d/pagemap", pid);
    int page_map = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    return page_map;
}

void visit_touched_pages(int page_map, vm_address start, vm_address end,
                         void (*visit)(void *context, vm_address start, vm_address end), void *context)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62, page_size = (uint64_t)getpagesize();
    uint64_t entries[4096];
    for (size_t count; end - start >= page_size; start += count * page_size) {
        count = (end - start) / page_size < COUNT_OF(entries) ? (end - start) / page_size : COUNT_OF(entries);
        size_t size = count * sizeof *entries;
        if (pread(page_map, entries, size, (off_t)(start / page_size * sizeof *entries)) != (ssize_t)size)
            memset(entries, 0xff, size);
        for (size_t first = 0, last = 0; first < count; first = ++last) {
            while (last < count && entries[last] & present_or_swapped)
                last++;
            if (last > first)
                visit(context, start + first * page_size, start + last * page_size);
        }
    }
}
