#include "cli/sources/outside/placement.h"

#include <unistd.h>

void placement_init(struct placement *placement, pid_t recorder)
{
    *placement = (struct placement){.recorder = recorder};
    sched_getaffinity(0, sizeof placement->allowed, &placement->allowed);
    placement->chosen = placement->allowed;
}

void placement_begin_round(struct placement *placement)
{
    if (CPU_COUNT(&placement->busy))
        placement->busy_before = placement->busy;
    CPU_ZERO(&placement->busy);
}

void placement_avoid(struct placement *placement, int processor)
{
    CPU_SET((size_t)processor, &placement->busy);
    if (!CPU_ISSET((size_t)processor, &placement->chosen))
        return;
    cpu_set_t taken, wanted;
    CPU_OR(&taken, &placement->busy, &placement->busy_before);
    CPU_AND(&taken, &taken, &placement->allowed);
    CPU_XOR(&wanted, &placement->allowed, &taken);
    if (!CPU_COUNT(&wanted))
        wanted = placement->allowed;
    if (CPU_EQUAL(&wanted, &placement->chosen))
        return;
    placement->chosen = wanted;
    /* The id of a recorder that has ended may be another process's. */
    if (getppid() == placement->recorder)
        sched_setaffinity(placement->recorder, sizeof wanted, &wanted);
    sched_setaffinity(0, sizeof wanted, &wanted);
}
