/* What `annotate` shows beside a trace's machine code. */
#pragma once

#include "cli/decode/traces.h"

/* Call it for the innermost trace of each sample.
 * It adds what `annotate` shows, once that is worth its cost. */
void trace_note_sample(struct decoder_stream *stream, struct decoded_vm *vm, struct decoded_trace *trace);
