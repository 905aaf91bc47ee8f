/* The frame "[load PATH]", for the time that LuaJIT takes to read and parse a chunk. */
#pragma once

#include "cli/decode/state.h"

enum decode_result load_decode(struct decoder_stream *stream, const void *payload, size_t size);
capture_id load_location(struct decoder_stream *stream, struct sample_frame frame);
