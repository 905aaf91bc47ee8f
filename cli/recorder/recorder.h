/* One recording: the loop behind `record`, `top`, a bare preload and the API.
 *
 *     recorder_open;  while (recorder_step(recorder)) recorder_sleep(recorder);  recorder_close;
 */
#pragma once

#include "cli/recorder/output.h"
#include "cli/sources/source.h"

struct recorder {
    struct recorder_plan plan;
    struct source *source;
    struct sink sink;
    struct rotation_hook *hook;
    uint64_t start, end, next_flush, next_rotation;

    /* The capture being written. */
    struct output output;
    struct capture_writer *writer;
    uint64_t capture_start_unix, cpu_counted;
    struct ring_tally capture_tally;
    bool capture_failed;

    /* Over all captures. */
    uint64_t bytes;
    uint32_t captures;
    struct option_error failure; /* empty if there was none */
};

/* Takes ownership of the source. The plan's strings must outlive the recorder. Sampling begins on success.
 * Otherwise recorder->failure says why, and only recorder_deinit is left to call. */
bool recorder_open(struct recorder *recorder, struct source *source, const struct recorder_plan *plan);

/* Does what is due. Returns false when the recording should end. */
bool recorder_step(struct recorder *recorder);

/* Returns when the source has news, a signal comes, or the next step is due. */
void recorder_sleep(struct recorder *recorder);

/* Finishes the capture, and tells the source. Returns false if recorder->failure is set. */
bool recorder_close(struct recorder *recorder);

/* Waits for the --on-rotate commands. */
void recorder_deinit(struct recorder *recorder);
