/* What a few frames need beyond a slot and a position. Async-signal-safe. */
#pragma once

#include "inspect/encode/sample_writer.h"

/* Sends the chunk name at `name` as the sample's load number `*count`, and increments `*count`. */
enum definition_result define_load(struct sample_writer *writer, vm_address name, uint32_t *count,
                                   struct sample_frame *frame);

/* Adds a FRAME_CLOSURE to writer->frames for each C closure in the stack, as far as
 * they fit. Returns the new count. */
uint32_t append_closures(struct sample_writer *writer, const struct stack *stack);
