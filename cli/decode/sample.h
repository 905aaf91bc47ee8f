#pragma once

#include "cli/decode/state.h"

/* Writes a RECORD_SAMPLE to the capture. */
enum decode_result sample_decode(struct decoder_stream *stream, const void *payload, size_t size);
