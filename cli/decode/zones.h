#pragma once

#include "cli/decode/state.h"

/* A RECORD_ZONES, which labels the stream's next sample. */
enum decode_result zones_decode(struct decoder_stream *stream, const void *payload, size_t size);

/* Gives a sample the zones of the last such record. */
void zones_label(const struct decoder_stream *stream, struct capture_sample *sample);

enum decode_result zone_end_decode(struct decoder_stream *stream, const void *payload, size_t size);
