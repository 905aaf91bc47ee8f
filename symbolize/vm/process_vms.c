#include "symbolize/vm/process_vms.h"

#include <unistd.h>

#include "base/clock.h"
#include "symbolize/process/procfs.h"
#include "symbolize/process/touched_pages.h"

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

/* A VM is the first thing in its heap, which grows in one direction. So search the ends of
 * each mapping first. */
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
    sweep->page_map = page_map_open(pid);
    sweep->is_open = true;
}

struct range_search {
    struct reader *reader;
    const struct target *target;
    found_vm_list *vms;
};

static void search_range(void *context, vm_address start, vm_address end)
{
    const struct range_search *search = context;
    vm_search_builds(search->reader, search->target, (struct address_range){start, end}, search->vms);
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
        visit_touched_pages(sweep->page_map, step.start, step.end, search_range,
                            &(struct range_search){reader, target, vms});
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
