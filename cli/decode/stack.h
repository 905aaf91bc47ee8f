/* Turns a sample's frames into the stack that users see. */
#pragma once

#include "cli/decode/vms.h"

/* `frames` are innermost first, and at most STACK_MAX_FRAMES. `vm` may be NULL. Leaves the key 0. */
struct decoded_stack stack_decode(struct decoder_stream *stream, struct decoded_vm *vm,
                                  const struct sample_frame *frames, size_t count);
