/* What the files of cli/stalls/ share. */
#pragma once

#include "base/clock.h"
#include "cli/stalls/stalls.h"

enum {
    /* A stall stands out if it is this many times as long as the median. */
    STALL_FACTOR = 3,
    /* A series with fewer than this has no meaningful median. */
    LEAST_SERIES = 5,
    /* How many are listed though they do not stand out. */
    LONGEST_LISTED = 20,
};

/* In microseconds. */
typedef ARRAY(uint32_t) length_list;

static inline void length_list_add(length_list *lengths, uint64_t nanoseconds)
{
    *ARRAY_PUSH(*lengths) = nanoseconds / 1000 < UINT32_MAX ? (uint32_t)(nanoseconds / 1000) : UINT32_MAX;
}

/* Sorts the lengths, and gives the series its count, its median and a threshold of at least `least`. */
void series_measure(struct stall_series *series, length_list *lengths, uint64_t least);

/* Adds to stalls->all, which it keeps to the longest that memory has room for. */
void stalls_add(struct stalls *stalls, struct stall stall);
/* Marks those that stand out, drops the others but for the longest `spared`, and puts the rest in order. */
void stalls_settle(struct stalls *stalls, size_t spared);

/* Whether the sample tells where its thread ran or was blocked. One of waiting for a processor only repeats
 * an earlier stack, and a suspended coroutine is no thread. */
bool sample_shows_thread(const struct capture_sample *sample);
/* A zone's instance also has the waits of its coroutine. */
bool can_be_in_stall(const struct stalls *stalls, const struct capture_sample *sample);

/* These two fill stalls->series and stalls->all. */
void find_stretches(struct stalls *stalls, size_t spared);
void find_slow_instances(struct stalls *stalls, size_t spared);

/* Then this weighs the stalls, selects them and groups them. */
void find_causes(struct stalls *stalls);
