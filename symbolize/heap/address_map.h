/* An array indexed by a target's addresses, of which only the regions in use take memory. */
#pragma once

#include <stddef.h>

#include "contract/vm_layout.h"

enum {
    ADDRESS_REGION_SIZE = 1 << 21,
    ADDRESS_RECENT_REGIONS = 2048
};

/* Initialise it to zero, and set `bytes_per_region`. */
struct address_map {
    size_t bytes_per_region;
    struct address_region *regions;
    struct recent_region {
        uint64_t number;
        void *bytes;
    } recent[ADDRESS_RECENT_REGIONS];
};

void address_map_deinit(struct address_map *map);

void *address_map_search(struct address_map *map, vm_address address, bool may_add);

/* The bytes for the region of `address`, initially zero. NULL if the region has none yet and
 * cannot be added. */
static inline void *address_map_region(struct address_map *map, vm_address address, bool may_add)
{
    uint64_t number = address / ADDRESS_REGION_SIZE;
    const struct recent_region *recent = &map->recent[number % ADDRESS_RECENT_REGIONS];
    return recent->number == number && recent->bytes ? recent->bytes
                                                     : address_map_search(map, address, may_add);
}
