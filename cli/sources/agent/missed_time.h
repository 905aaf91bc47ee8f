/* Compares each process's CPU clock with its samples. What is missing is written as samples of a marker that
 * names the cause, so that a profile's total is right. */
#pragma once

#include "cli/sources/outside/feed.h"
#include "contract/record_owner.h"
#include "contract/record_sample.h"
#include "contract/session.h"

struct missed_time;

/* The threads that `feed` samples from outside miss nothing. */
struct missed_time *missed_time_create(struct sink *sink, struct session *session,
                                       const struct outside_feed *feed,
                                       const struct recording_settings *settings);
void missed_time_destroy(struct missed_time *missed);

/* `pid` is the process's id in the recorder's pid namespace, here and below. */
void missed_time_watch(struct missed_time *missed, pid_t pid, const struct record_process *process);
bool missed_time_watches(const struct missed_time *missed, pid_t pid);
void missed_time_note_leaving(struct missed_time *missed, pid_t pid);
bool missed_time_has_leavers(const struct missed_time *missed);

/* Call it before a sample is decoded. It takes out of the weight what has been written as missed already. */
void missed_time_note_sample(struct missed_time *missed, pid_t pid, uint32_t tid,
                             struct record_sample *sample, uint32_t size);
/* Weight that is accounted for in another way: it was lost, or sampled from outside. */
void missed_time_note_weight(struct missed_time *missed, pid_t pid, uint32_t tid, uint64_t weight);
/* Samples were lost, and it is not known whose. */
void missed_time_forgive(struct missed_time *missed);

/* Before the rings are drained: reads the clocks, if a look is due. `now` is 0 for the last look. */
void missed_time_read_clocks(struct missed_time *missed, uint64_t now);
/* After that: writes what is missing. */
void missed_time_settle(struct missed_time *missed);

/* The weight that has been written under a marker, by the agents or from here. */
uint64_t missed_time_total(const struct missed_time *missed, enum frame_marker marker);
