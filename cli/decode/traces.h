/* A trace as the capture has it. */
#pragma once

#include "cli/decode/lua_function.h"
#include "symbolize/trace/trace.h"

struct traced_function {
    const struct prototype *prototype; /* as the trace has it; the function may since have a newer one */
    struct lua_function *function;
};

struct decoded_trace {
    struct trace *trace;
    ARRAY(struct traced_function) functions;
    uint32_t generation;
    uint64_t samples;
    struct written_id written, written_code;
    uint64_t targets_due; /* name its targets again at this many module definitions */
};

enum decode_result trace_define(struct decoder_stream *stream, const void *payload, size_t size);
void decoded_trace_free(struct decoded_trace *trace); /* takes NULL too */

capture_id trace_id(struct decoder_stream *stream, struct decoded_vm *vm, struct decoded_trace *trace);

/* Defines it in the current capture, once more if need be. */
void trace_write(struct decoder_stream *stream, struct decoded_vm *vm, struct decoded_trace *trace,
                 bool with_code);

/* The stack that is `caller` with the frames of `place` on top. */
capture_id trace_place_stack(struct decoder_stream *stream, struct decoded_vm *vm,
                             const struct decoded_trace *trace, capture_id caller, struct trace_place place);
