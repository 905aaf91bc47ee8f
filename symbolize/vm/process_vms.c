#include "symbolize/vm/process_vms.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbolize/process/procfs.h"

enum {
    STEP_PAGES = 256,
    STEP_SIZE = STEP_PAGES * READER_PAGE_SIZE,
    EDGE_SIZE = 256 * 1024
};

static bool may_hold_vm(const struct mapping *mapping)
{
    return mapping->is_private && mapping->is_writable &&
           (!*mapping->name || strcmp(mapping->name, "[heap]") == 0 ||
            strncmp(mapping->name, "[anon", 5) == 0 || strncmp(mapping->name, "/anon_hugepage", 14) == 0);
}

/* A VM is the first thing in its heap, which grows to one side. So the ends of each mapping come first. */
void vm_sweep_begin(struct vm_sweep *sweep, pid_t pid)
{
    vm_sweep_end(sweep);
    ARRAY(struct address_range) edges = {0};
    struct mapping_reader reader;
    mapping_reader_init(&reader, pid);
    for (struct mapping mapping; mapping_reader_next(&reader, &mapping);) {
        if (!may_hold_vm(&mapping))
            continue;
        if (mapping.end - mapping.start > STEP_SIZE) {
            *ARRAY_PUSH(sweep->ranges) =
                (struct address_range){mapping.start + EDGE_SIZE, mapping.end - EDGE_SIZE};
            *ARRAY_PUSH(edges) = (struct address_range){mapping.start, mapping.start + EDGE_SIZE};
            mapping.start = mapping.end - EDGE_SIZE;
        }
        *ARRAY_PUSH(edges) = (struct address_range){mapping.start, mapping.end};
    }
    mapping_reader_deinit(&reader);
    while (edges.count)
        *ARRAY_PUSH(sweep->ranges) = edges.items[--edges.count];
    free(edges.items);
    char *path = format_text("/proc/%d/pagemap", pid);
    sweep->page_map = open(path, O_RDONLY | O_CLOEXEC);
    sweep->is_open = true;
    free(path);
}

/* To read a page that the process has never touched would make it a page table, and servers reserve
 * gigabytes. Where /proc does not tell, every page counts as touched. */
static void search_touched_pages(const struct vm_sweep *sweep, struct reader *reader,
                                 const struct target *target, struct address_range range, found_vm_list *vms)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62, page_size = (uint64_t)getpagesize();
    uint64_t entries[STEP_PAGES];
    size_t count = (range.end - range.start) / page_size;
    if (pread(sweep->page_map, entries, count * sizeof *entries,
              (off_t)(range.start / page_size * sizeof *entries)) != (ssize_t)(count * sizeof *entries))
        memset(entries, 0xff, sizeof entries);
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && entries[end] & present_or_swapped)
            end++;
        if (end > first)
            vm_search_builds(
                reader, target,
                (struct address_range){range.start + first * page_size, range.start + end * page_size}, vms);
    }
}

bool vm_sweep_continue(struct vm_sweep *sweep, struct reader *reader, const struct target *target,
                       uint64_t deadline, found_vm_list *vms)
{
    while (sweep->ranges.count) {
        struct address_range *rest = &sweep->ranges.items[sweep->ranges.count - 1], step = *rest;
        if (step.end - step.start > STEP_SIZE)
            rest->end = step.start = step.end - STEP_SIZE;
        else
            sweep->ranges.count--;
        search_touched_pages(sweep, reader, target, step, vms);
        if (monotonic_now() >= deadline)
            break;
    }
    return !sweep->ranges.count;
}

void vm_sweep_end(struct vm_sweep *sweep)
{
    if (sweep->is_open && sweep->page_map >= 0)
        close(sweep->page_map);
    free(sweep->ranges.items);
    *sweep = (struct vm_sweep){0};
}
