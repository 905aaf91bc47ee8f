/* Turns a stack that was walked in another process, or in a core file, into records for the decoder.
 *
 *     walker_walk(&encoder->walker, &registers, mode, &encoder->stack);
 *     stack_encoder_encode(encoder, zones);        reads the target for the last time
 *     stack_encoder_decode(encoder, stream, ...);  names the stack, and writes it to the capture
 *
 * An encoder sends each definition once, so all its records must go to one decoder_stream. */
#pragma once

#include "cli/decode/decoder.h"
#include "contract/record_owner.h"
#include "inspect/encode/sample_writer.h"

struct stack_encoder {
    struct walker walker;
    struct stack stack;
    struct sample_writer writer;
    struct ring_cursors cursors;
};

/* The target must have its reader. All encoders share one buffer: finish with a stack before the next. */
struct stack_encoder *stack_encoder_create(const struct target *target);
void stack_encoder_destroy(struct stack_encoder *encoder);

/* Encodes encoder->stack, with the zones that `zones` leads to; that may be zeroes. */
void stack_encoder_encode(struct stack_encoder *encoder, struct zone_roots zones);

/* Gives the next record, or NULL. A sample gets `facts`, but keeps its zone. */
const void *stack_encoder_next(struct stack_encoder *encoder, const struct sample_facts *facts,
                               struct record_header *header);

/* Decodes all the records. Returns false if no sample came of them. */
bool stack_encoder_decode(struct stack_encoder *encoder, struct decoder_stream *stream, capture_id process,
                          capture_id thread, const struct sample_facts *facts, struct decoded_sample *out);

/* Drops the records, because the target changed while it was read. */
void stack_encoder_discard(struct stack_encoder *encoder);
