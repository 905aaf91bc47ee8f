/* Chooses which allocated bytes are sampled, by stratified sampling.
 *
 * A thread's allocations form one stream of bytes, cut into stretches of one interval. One byte, the "point",
 * is drawn from each stretch, uniformly and independently. So every byte has the same chance whatever the
 * allocation pattern, a point represents exactly one interval,
 * and the total is never off by more than one interval. */
#pragma once

#include <stdint.h>

#include "base/hash.h"

struct sample_points {
    int64_t until_next; /* the bytes before the next point; the caller subtracts what is allocated */
    uint64_t rest;      /* from that point to the end of its stretch */
    uint64_t random;
};

static inline uint64_t sample_points_random(struct sample_points *points, uint64_t bound)
{
    uint64_t value = points->random += GOLDEN_MULTIPLIER;
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return (value ^ value >> 31) % bound;
}

static inline void sample_points_draw(struct sample_points *points, uint64_t interval)
{
    uint64_t offset = sample_points_random(points, interval);
    points->until_next += (int64_t)(points->rest + offset);
    points->rest = interval - offset;
}

static inline void sample_points_init(struct sample_points *points, uint64_t interval, uint64_t seed)
{
    *points = (struct sample_points){.random = seed};
    sample_points_draw(points, interval);
}

/* Returns how many points the subtracted bytes have passed. */
static inline uint64_t sample_points_passed(struct sample_points *points, uint64_t interval)
{
    uint64_t count = 0;
    for (; points->until_next < 0; count++)
        sample_points_draw(points, interval);
    return count;
}
