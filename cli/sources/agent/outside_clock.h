/* Where perf is denied, an agent's only safe timer fires at the scheduler's tick, which can run in
 * lockstep with a game's frames and bias the profile. Stops from outside are not periodic. So a guardian
 * takes over each thread that it may stop, and that thread's own samples are dropped. The agent goes on
 * keeping the zones. */
#pragma once

#include "cli/sources/outside/feed.h"

/* Initialise it to zero. */
struct outside_clock {
    struct outside_feed feed;
    bool is_started;
    size_t builds_shared;
    uint64_t first_search, next_search;
    /* The threads with the most samples from the tick. */
    struct ticked_thread {
        struct record_thread identity;
        uint64_t weight;
    } ticked[8];
};

/* Hands over new threads, and takes in their samples. */
void outside_clock_tend(struct outside_clock *clock, const struct source *source,
                        const struct session *session, uint64_t now);

/* Whether an agent's sample is needed. */
bool outside_clock_admits(struct outside_clock *clock, const struct record_thread *thread,
                          const struct sample_facts *facts);

/* Names the threads that have long been sampled only by the tick. Returns whether there are any. */
bool outside_clock_warn(const struct outside_clock *clock, uint32_t frequency, notice_visitor *visit,
                        void *context);
