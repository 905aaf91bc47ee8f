/* Pairs a trace's machine instructions with its IR. A piece lasts as long as the trace, and may be empty. */
#pragma once

#include "symbolize/trace/model/model.h"

const struct code_piece *code_whole(struct trace *trace);

/* The smallest piece that tells where the instruction at `offset` comes from.
 * Its branches lack their exits. */
const struct code_piece *code_around(struct trace *trace, uint32_t offset);

/* Whether the instruction is a call through the FFI, not of a helper of the VM. */
bool code_is_ffi_call(const struct trace *trace, const struct code_piece *piece, size_t index);
