#include "agent/sampler/own_zones.h"

#include "agent/sampler/vm_table.h"

_Thread_local struct zone_stack thread_zones;
atomic_bool coroutine_zones_exist;

struct zone_roots own_zone_roots(void)
{
    return (struct zone_roots){thread_zones.size ? (vm_address)&thread_zones : 0,
                               coroutine_zones_exist ? (vm_address)&vm_directory : 0};
}
