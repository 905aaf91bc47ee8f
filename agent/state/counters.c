#include "agent/state/counters.h"

#include <stdatomic.h>

#include "ljprof/ljprof.h"

static struct counters {
    _Atomic uint64_t overruns, lost;
    _Atomic uint64_t states[VM_STATE_COUNT];
} counters;

void counters_add_sample(enum vm_state state, uint64_t weight)
{
    atomic_fetch_add_explicit(&counters.states[state], weight, memory_order_relaxed);
}

void counters_add_overruns(uint64_t weight)
{
    atomic_fetch_add_explicit(&counters.overruns, weight, memory_order_relaxed);
}

void counters_add_lost(uint64_t weight)
{
    atomic_fetch_add_explicit(&counters.lost, weight, memory_order_relaxed);
}

void counters_reset(void)
{
    counters = (struct counters){0};
}

void counters_read(struct ljprof_counters *out)
{
    out->samples = 0;
    for (unsigned i = 0; i < VM_STATE_COUNT; i++) {
        out->states[i] = counters.states[i];
        out->samples += out->states[i];
    }
    out->overruns = counters.overruns;
    out->lost = counters.lost;
}
