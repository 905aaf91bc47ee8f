/* What every source writes into: the decoder, the current capture, and in wall mode the sampler of waits. */
#pragma once

#include "cli/capture/writer.h"
#include "cli/sources/tally.h"
#include "cli/sources/wall/sampler.h"

struct sink {
    struct decoder *decoder;
    struct capture_writer *writer; /* with NULL, samples are dropped */
    struct build_catalog builds;
    struct wall_sampler *wall; /* NULL unless the mode is wall */
    uint64_t next_wall_look;
    const char *wall_problem; /* the last that this capture has been told of */
    struct ring_tally news;   /* since the recorder last took it */
    struct ring_tally total;  /* of what it has taken */
};

/* A thread that samples are written for. */
struct sample_owner {
    struct decoder_stream *stream;
    capture_id process, thread; /* in the current capture */
    uint32_t tid;
};

/* `sink` must not move afterwards. */
void sink_init(struct sink *sink, const struct recording_settings *settings);
/* Only the tallies stay valid. */
void sink_deinit(struct sink *sink);

void sink_set_writer(struct sink *sink, struct capture_writer *writer);

/* Copies a build that the source has found. Call it before any record refers to its index. */
void sink_add_build(struct sink *sink, const struct known_build *build);

/* Decodes any record but those of contract/record_owner.h. Returns false if it is damaged. */
bool sink_take_record(struct sink *sink, const struct sample_owner *owner, struct record_header header,
                      const void *payload);

/* Call it after each batch of records, while their processes can still be read. */
void sink_end_batch(struct sink *sink);
