/* Writes to the capture why the loops and functions that were sampled in the interpreter are not compiled. */
#pragma once

#include "cli/decode/lua_function.h"

enum decode_result penalties_decode(struct decoder_stream *stream, const void *payload, size_t size);
enum decode_result abort_decode(struct decoder_stream *stream, const void *payload, size_t size);

/* Takes the frames of a sample that was not in a trace. Cheap while nothing changes. */
void aborts_review_frames(struct decoder_stream *stream, struct decoded_vm *vm,
                          const struct sample_frame *frames, size_t count);

/* Takes a function whose bytecode the JIT has patched. */
void aborts_review_again(struct decoder_stream *stream, struct lua_function *function);
