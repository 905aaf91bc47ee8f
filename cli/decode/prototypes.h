#pragma once

#include "cli/decode/state.h"

/* These put a RECORD_PROTOTYPE and a RECORD_BYTECODE in its slot. */
enum decode_result prototype_define(struct decoder_stream *stream, const void *payload, size_t size);
enum decode_result bytecode_define(struct decoder_stream *stream, const void *payload, size_t size);
