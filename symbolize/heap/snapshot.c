#include "symbolize/heap/snapshot.h"

#include <sys/mman.h>
#include <unistd.h>

#include "symbolize/process/procfs.h"
#include "symbolize/process/touched_pages.h"

enum {
    LATER_POOL_SIZE = 16 << 20,
    DEMAND_SIZE = 64 << 10,
    PAGES_PER_REGION = ADDRESS_REGION_SIZE / READER_PAGE_SIZE
};

struct pool {
    uint8_t *bytes;
    size_t size, used;
};

static const uint8_t **page_entry(struct snapshot *snapshot, vm_address page, bool may_add)
{
    const uint8_t **region = address_map_region(&snapshot->pages, page, may_add);
    return region ? &region[page / READER_PAGE_SIZE % PAGES_PER_REGION] : NULL;
}

static bool add_pool(struct snapshot *snapshot, size_t size)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    /* Huge pages, because a traversal accesses it at random. The guardian is forked, and does not need it. */
    madvise(bytes, size, MADV_HUGEPAGE);
    madvise(bytes, size, MADV_DONTFORK);
    *ARRAY_PUSH(snapshot->pools) = (struct pool){bytes, size, 0};
    return true;
}

/* Leaves out the pages that cannot be read. */
static void copy_range(void *context, vm_address start, vm_address end)
{
    struct snapshot *snapshot = context;
    while (start < end) {
        struct pool *pool = &snapshot->pools.items[snapshot->pools.count - 1];
        if (pool->used == pool->size) {
            allocated_or_exit(add_pool(snapshot, LATER_POOL_SIZE) ? snapshot : NULL);
            continue;
        }
        size_t wanted = end - start < pool->size - pool->used ? end - start : pool->size - pool->used;
        size_t size = process_memory_read(snapshot->source, start, pool->bytes + pool->used, wanted);
        size -= size % READER_PAGE_SIZE;
        if (size)
            *ARRAY_PUSH(snapshot->runs) = (struct copied_run){start, pool->bytes + pool->used, size};
        pool->used += size;
        snapshot->size += size;
        start += size ? size : READER_PAGE_SIZE;
    }
}

static bool is_anonymous(const struct snapshot *snapshot, vm_address page)
{
    size_t low = 0;
    for (size_t high = snapshot->anonymous.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (snapshot->anonymous.items[middle].end <= page)
            low = middle + 1;
        else
            high = middle;
    }
    return low < snapshot->anonymous.count && snapshot->anonymous.items[low].start <= page;
}

static const uint8_t *find_page(struct snapshot *snapshot, vm_address page)
{
    for (; snapshot->indexed_runs < snapshot->runs.count; snapshot->indexed_runs++) {
        const struct copied_run *run = &snapshot->runs.items[snapshot->indexed_runs];
        for (size_t at = 0; at < run->size; at += READER_PAGE_SIZE)
            *page_entry(snapshot, run->start + at, true) = run->bytes + at;
    }
    const uint8_t **entry = page_entry(snapshot, page, false);
    return entry ? *entry : NULL;
}

static const uint8_t *map_page(struct reader *reader, vm_address page)
{
    static const uint8_t zeroes[READER_PAGE_SIZE];
    struct snapshot *snapshot = reader->context;
    const uint8_t *bytes = find_page(snapshot, page);
    if (bytes || !snapshot->copies_on_demand)
        return bytes || !is_anonymous(snapshot, page) ? bytes : zeroes;
    /* Once the page has proved readable, copy its neighbours too. */
    copy_range(snapshot, page, page + READER_PAGE_SIZE);
    bytes = find_page(snapshot, page);
    if (!bytes)
        return NULL;
    vm_address start = page - page % DEMAND_SIZE;
    if (!find_page(snapshot, start))
        copy_range(snapshot, start, page);
    if (!find_page(snapshot, start + DEMAND_SIZE - READER_PAGE_SIZE))
        copy_range(snapshot, page + READER_PAGE_SIZE, start + DEMAND_SIZE);
    return bytes;
}

bool snapshot_init(struct snapshot *snapshot, struct process_memory *source, uint64_t expected_size)
{
    *snapshot = (struct snapshot){.reader = {.map_page = map_page, .context = snapshot, .round = 1},
                                  .source = source,
                                  .pages.bytes_per_region = PAGES_PER_REGION * sizeof(const uint8_t *)};
    size_t size = (expected_size / DEMAND_SIZE + 1) * DEMAND_SIZE;
    if (!add_pool(snapshot, size))
        return false;
    for (size_t at = 0; at < size; at += READER_PAGE_SIZE)
        snapshot->pools.items[0].bytes[at] = 0;
    return true;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->pools.count; i++)
        munmap(snapshot->pools.items[i].bytes, snapshot->pools.items[i].size);
    address_map_deinit(&snapshot->pages);
    free(snapshot->pools.items);
    free(snapshot->runs.items);
    free(snapshot->anonymous.items);
}

void snapshot_copy_all(struct snapshot *snapshot)
{
    int page_map = page_map_open(snapshot->source->pid);
    struct mapping_reader mappings;
    mapping_reader_init(&mappings, snapshot->source->pid);
    for (struct mapping mapping; mapping_reader_next(&mappings, &mapping);) {
        if (!mapping.is_private || !mapping.is_writable || strncmp(mapping.name, "/dev/", 5) == 0)
            continue;
        if (!mapping.inode)
            *ARRAY_PUSH(snapshot->anonymous) = (struct address_range){mapping.start, mapping.end};
        visit_touched_pages(page_map, mapping.start, mapping.end, copy_range, snapshot);
    }
    mapping_reader_deinit(&mappings);
    if (page_map >= 0)
        close(page_map);
}
