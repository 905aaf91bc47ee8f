#include "symbolize/heap/address_map.h"

#include <sys/mman.h>
#include <uthash.h>

#include "base/allocate.h"

struct address_region {
    uint64_t number;
    void *bytes;
    UT_hash_handle hh;
};

void address_map_deinit(struct address_map *map)
{
    struct address_region *region = map->regions;
    HASH_CLEAR(hh, map->regions);
    while (region) {
        struct address_region *next = region->hh.next;
        munmap(region->bytes, map->bytes_per_region);
        free(region);
        region = next;
    }
    memset(map->recent, 0, sizeof map->recent);
}

void *address_map_search(struct address_map *map, vm_address address, bool may_add)
{
    uint64_t number = address / ADDRESS_REGION_SIZE;
    struct address_region *region;
    HASH_FIND(hh, map->regions, &number, sizeof number, region);
    if (!region && !may_add)
        return NULL;
    if (!region) {
        /* Unlike calloc, mmap is sure to take no memory for the pages that are never written. */
        void *bytes =
            mmap(NULL, map->bytes_per_region, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        region = allocate(1, sizeof *region);
        region->number = number;
        region->bytes = allocated_or_exit(bytes == MAP_FAILED ? NULL : bytes);
        HASH_ADD(hh, map->regions, number, sizeof number, region);
    }
    map->recent[number % ADDRESS_RECENT_REGIONS] = (struct recent_region){number, region->bytes};
    return region->bytes;
}
