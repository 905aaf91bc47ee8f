/* Drains a session's rings into a capture, and takes back those that are done with. */
#pragma once

#include "base/allocate.h"
#include "cli/capture/writer.h"
#include "cli/decode/decoder.h"
#include "cli/recorder/tally.h"
#include "cli/recorder/wall/sampler.h"
#include "contract/record_owner.h"
#include "contract/session.h"

/* The recorder's side of one ring, for one lease. */
struct ring_reader {
    struct record_process process;
    struct record_thread thread;
    pid_t pid; /* as the recorder sees it, or 0 */
    bool has_process;
    struct decoder_stream *stream; /* NULL while the ring's records are not wanted */
    capture_id process_id, thread_id;
    struct ring_counts counted;
    uint64_t last_active;
};

struct rings {
    struct session *session;
    uint32_t epoch, capacity, count;
    pid_t only_under; /* 0, or the process whose family alone is recorded */
    uint64_t pid_namespace;
    struct decoder *decoder;
    struct capture_writer *writer;
    struct wall_sampler *wall; /* NULL unless the mode is wall */
    uint64_t next_wall_look;
    const char *wall_problem;     /* the last that this capture has been told of */
    struct ring_reader **readers; /* by ring; NULL for a free one */
    uint32_t in_use;
    ARRAY(struct ring_reader) found_outside; /* threads that may never lease a ring */
    uint64_t last_sweep;
    struct ring_tally tally; /* whoever takes it zeroes it */
    void *payload;
};

/* Empties whatever an earlier recording left in the rings. */
void rings_init(struct rings *rings, struct session *session, const struct recording_settings *settings,
                uint32_t epoch, pid_t only_under);
void rings_deinit(struct rings *rings);

/* With NULL, samples are dropped. */
void rings_set_writer(struct rings *rings, struct capture_writer *writer);

/* In wall mode, takes in the threads of a family that were there before the recording. */
void rings_watch_idle_threads(struct rings *rings, pid_t root);

void rings_drain(struct rings *rings, uint64_t now);
/* Once the epoch is over: waits briefly for samples that are being written, and drains them. */
void rings_drain_last(struct rings *rings);

bool rings_have_streams(const struct rings *rings);
