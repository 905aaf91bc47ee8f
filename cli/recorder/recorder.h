/* One recording of a session: the loop behind `record`, `top`, a bare preload and the API.
 *
 *     recorder_open;  while (recorder_step(recorder)) recorder_sleep(recorder);  recorder_close;
 */
#pragma once

#include "cli/recorder/output.h"
#include "cli/recorder/perf_probe.h"
#include "cli/recorder/rings.h"

struct recorder_plan {
    const struct recording_options *options;
    int descriptor;          /* -1, or where the capture goes in place of options->output; it is taken over */
    const char *command;     /* for the capture's header */
    const char *program;     /* NULL, or the file that was started */
    pid_t host;              /* the first process */
    bool only_host_family;   /* the session may have other processes too */
    bool file_needs_lua;     /* no file is made unless Lua has run */
    bool ends_when_deserted; /* by the session's last process */
    bool joins_running; /* the host is past its start, so there is no hurry, and it has threads already */
};

struct recorder {
    struct recorder_plan plan;
    struct session *session;
    struct rings rings;
    struct perf_probe probe;
    struct rotation_hook *hook;
    bool builds_taken[SESSION_MAX_BUILDS];
    char *build_problems[SESSION_MAX_BUILDS];
    uint32_t doorbell, flushes_wanted; /* as the last step found them */
    uint64_t start, end, next_flush, next_rotation, next_thread_search;

    /* The capture being written. */
    struct output output;
    struct capture_writer *writer;
    uint64_t capture_start_unix, cpu_counted;
    struct ring_tally capture_tally;
    bool capture_failed;

    /* Over all captures. */
    struct ring_tally tally;
    uint64_t bytes;
    uint32_t captures;
    struct option_error failure; /* empty if there was none */
};

/* The session's state must be RECORDER_STARTING; the plan's texts must outlive the recorder. Sampling begins
 * on success. Otherwise recorder->failure says why, and only recorder_deinit is left to call. */
bool recorder_open(struct recorder *recorder, struct session *session, const struct recorder_plan *plan);

/* Does what is due. Returns false when the recording should end. */
bool recorder_step(struct recorder *recorder);

/* Returns when an agent rings, a signal comes, or the next step is due. */
void recorder_sleep(struct recorder *recorder);

/* Finishes the capture, and tells the agents. Returns false if recorder->failure has something to say. */
bool recorder_close(struct recorder *recorder);

/* Waits for the --on-rotate commands. The session stays the caller's. */
void recorder_deinit(struct recorder *recorder);
