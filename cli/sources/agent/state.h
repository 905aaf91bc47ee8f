/* What the parts of the agent source share. */
#pragma once

#include "cli/sources/agent/perf_probe.h"
#include "cli/sources/agent/rings.h"
#include "cli/sources/source.h"

struct agent_source {
    struct source source;
    struct session *session;
    struct rings rings;
    struct missed_time *missed;
    uint64_t next_throttle_check;
    struct perf_probe probe;
    struct outside_clock clock;
    bool builds_taken[SESSION_MAX_BUILDS];
    char *build_problems[SESSION_MAX_BUILDS];
    uint32_t doorbell, flushes_wanted, flushes_done; /* as the last step found them */
    uint64_t next_thread_search;
    const char *timer; /* when the capture was last described */
    bool has_finished;
};
