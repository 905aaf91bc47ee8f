/* Samples the blocked threads of one process. They are not stopped or signalled, so no wait ends early. */
#pragma once

#include "cli/sources/walking/process_walker.h"
#include "symbolize/process/thread_status.h"

struct blocked_stacks {
    struct process_walker walker;
    struct decoder *decoder;
    struct decoder_stream *stream;
};

struct blocked_stacks *blocked_stacks_create(struct decoder *decoder, struct build_catalog *builds,
                                             pid_t pid);
void blocked_stacks_destroy(struct blocked_stacks *stacks);

/* As process_walker_refresh, and tells the decoder of the builds that are new. */
bool blocked_stacks_refresh(struct blocked_stacks *stacks);

enum blocked_walk {
    WALK_DONE,
    WALK_DENIED, /* the sample says only that */
    WALK_FAILED, /* there is no sample this time */
    WALK_NO_LUA
};

/* Walks from where a thread waits, and keeps the sample pending. `position` is NULL if it may not be read. */
enum blocked_walk blocked_stacks_walk(struct blocked_stacks *stacks, const struct thread_position *position,
                                      enum stack_mode mode, struct zone_roots zones, page_list *pages);

/* Drops the sample, because the thread ran while it was walked. */
void blocked_stacks_discard(struct blocked_stacks *stacks);

/* Writes the sample to the capture. Returns false if there was no room for it. */
bool blocked_stacks_keep(struct blocked_stacks *stacks, capture_id process, capture_id thread,
                         const struct sample_facts *facts, struct decoded_sample *out);
