/* Weights the samples of one thread that is polled on the wall clock.
 *
 * Each poll ("look") that finds the thread on a CPU counts as one period. That is unbiased for a periodic
 * program, unlike giving a sample the CPU time since the last one. Looks can be late or missed, so the
 * weights are also corrected gradually towards the thread's CPU clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cpu_account {
    uint64_t cpu_seen;
    double owed;  /* periods of CPU time that no sample has got */
    double carry; /* the fraction of a period that the last weight left over */
};

/* `looks` is how many periods of the wall clock this look stands for: 0 if the thread was only waiting for a
 * processor. `cpu` is the thread's clock, in nanoseconds as `period` is. */
static inline uint64_t cpu_account_weigh(struct cpu_account *account, double looks, uint64_t cpu,
                                         uint64_t period)
{
    const double pull = 1.0 / 12;
    account->owed += (double)(int64_t)(cpu - account->cpu_seen) / (double)period;
    account->cpu_seen = cpu;
    double share = looks + (account->owed - looks) * pull;
    share = share > 0 ? share : 0;
    account->owed -= share;
    account->carry += share;
    uint64_t weight = (uint64_t)account->carry;
    account->carry -= (double)weight;
    return weight;
}

static inline bool cpu_account_is_behind(const struct cpu_account *account, uint64_t cpu, uint64_t period)
{
    const double tolerated_periods = 8;
    return account->owed + (double)(int64_t)(cpu - account->cpu_seen) / (double)period > tolerated_periods;
}
