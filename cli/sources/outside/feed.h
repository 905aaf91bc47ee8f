/* The recorder's end of a guardian: starts it, and decodes what it sends into a sink. */
#pragma once

#include "cli/sources/outside/guardian_state.h"
#include "cli/sources/source.h"

struct outside_feed {
    struct sink *sink;
    struct channel channel;
    struct fed_process *processes;
    struct fed_thread *threads;
    ARRAY(char *) problems, refusals;
    bool has_build, has_sampled, has_short_threads, has_finished;
};

/* Returns false, with errno, if no process could be started. */
bool outside_feed_start(struct outside_feed *feed, struct sink *sink, const struct guardian_plan *plan);

/* Processes the messages that have arrived. Returns false once the guardian has exited. */
bool outside_feed_collect(struct outside_feed *feed);

/* Returns when there is something to collect, or a signal comes. */
void outside_feed_sleep(const struct outside_feed *feed, uint64_t nanoseconds);

/* Ends the sampling, and processes the remaining messages. */
void outside_feed_finish(struct outside_feed *feed);

/* Stops using the sink. The strings stay valid until outside_feed_deinit. */
void outside_feed_close(struct outside_feed *feed);
void outside_feed_deinit(struct outside_feed *feed);

void outside_feed_define_owners(struct outside_feed *feed);

/* For a plan with no root. */
void outside_feed_share_build(struct outside_feed *feed, const struct known_build *build);
void outside_feed_watch(struct outside_feed *feed, const struct thread_identity *identity);
/* Whether the guardian was sampling that thread at that time. */
bool outside_feed_covers(const struct outside_feed *feed, uint32_t tid, uint64_t time);
