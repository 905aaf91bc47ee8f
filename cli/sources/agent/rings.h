/* Drains a session's rings into a capture, and reclaims those that are no longer in use. */
#pragma once

#include "cli/sources/agent/missed_time.h"
#include "cli/sources/agent/outside_clock.h"
#include "cli/sources/agent/spool.h"
#include "contract/record_owner.h"
#include "contract/session_store.h"

/* The recorder's side of one ring, for one lease. */
struct ring_reader {
    struct record_process process;
    struct record_thread thread;
    pid_t pid; /* as the recorder sees it, or 0 */
    bool has_process;
    struct sample_owner owner; /* it has no stream while the ring's records are not wanted */
    const struct ring_window *window;
    struct ring_counts counted;
    uint64_t last_active;
};

struct rings {
    struct session *session;
    uint32_t epoch;
    struct ring_layout layout;
    pid_t only_under; /* 0, or the process whose family alone is recorded */
    uint64_t pid_namespace;
    struct sink *sink;
    struct missed_time *missed; /* set it after rings_init */
    struct spool *spool;
    struct outside_clock *clock;  /* NULL unless the agents have only the tick */
    struct ring_reader **readers; /* by ring; NULL for a free one */
    uint32_t in_use;
    ARRAY(struct ring_reader) found_outside; /* threads that may never lease a ring */
    uint64_t last_sweep;
    void *payload;
};

/* Empties whatever an earlier recording left in the rings. */
void rings_init(struct rings *rings, struct sink *sink, struct session *session,
                const struct recording_settings *settings, uint32_t epoch, pid_t only_under);
void rings_deinit(struct rings *rings);

/* For a new capture. */
void rings_define_owners(struct rings *rings);

/* In wall mode, takes in the threads of a family that were there before the recording. */
void rings_watch_idle_threads(struct rings *rings, pid_t root);

void rings_drain(struct rings *rings, uint64_t now);
/* Once the epoch is over: waits briefly for samples that are being written, and drains them. */
void rings_drain_last(struct rings *rings);

bool rings_have_streams(const struct rings *rings);
