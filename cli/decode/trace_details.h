/* What `annotate` shows beside a trace's machine code. */
#pragma once

#include "cli/decode/traces.h"

/* The Lua code behind each stretch of it. The trace is written already. */
void write_trace_ranges(struct decoder_stream *stream, struct decoded_vm *vm,
                        const struct decoded_trace *trace);

/* Names for where it jumps and what it calls. Returns false if a call goes to a module that no sample has
 * defined yet. */
bool write_trace_targets(struct decoder_stream *stream, const struct decoded_trace *trace);
