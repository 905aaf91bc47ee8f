/* Keeps the guardian and its recorder off the processors on which sampled threads run.
 *
 * Their work for a sample takes ten times as long as the stop. On a machine with no idle processor, the
 * scheduler would have much of it done on the thread's own, while the thread waits. */
#pragma once

#include <sched.h>
#include <sys/types.h>

struct placement {
    pid_t recorder;
    cpu_set_t allowed, chosen;
    cpu_set_t busy, busy_before; /* in this round of looks, and in the last */
};

void placement_init(struct placement *placement, pid_t recorder);

void placement_begin_round(struct placement *placement);

/* Moves away from that processor, if one is left that has no such thread. Call it before the stop: after it,
 * the thread may have moved too, and the two would chase each other. */
void placement_avoid(struct placement *placement, int processor);
