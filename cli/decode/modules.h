/* The modules in a stream's slots. */
#pragma once

#include "cli/decode/state.h"

/* Takes a RECORD_MODULE. The slot changes only at modules_open_new. */
enum decode_result module_define(struct decoder_stream *stream, const void *payload, size_t size);

/* Call it before a sample. Its `time` tells whether a file was replaced after its module was seen. */
void modules_open_new(struct decoder_stream *stream, uint64_t time);
void modules_forget_new(struct decoder_stream *stream);
