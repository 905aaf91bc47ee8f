#pragma once

#include "cli/decode/state.h"

/* Puts a RECORD_PROTOTYPE in its slot. */
enum decode_result prototype_define(struct decoder_stream *stream, const void *payload, size_t size);
