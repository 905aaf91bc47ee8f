/* Native frames as locations of the capture. */
#pragma once

#include "cli/decode/vms.h"

/* What is known of a native frame in the module that holds LuaJIT. A host may be linked into it too. */
enum native_trait {
    NATIVE_IN_VM_MODULE = 1 << 0,
    NATIVE_VM_INTERNAL = 1 << 1,    /* nameless, or named as LuaJIT's own */
    NATIVE_MAY_BE_BUILTIN = 1 << 2, /* nameless, or named as a builtin's C function */
    NATIVE_LUA_API = 1 << 3,
};

struct cached_location native_location(struct decoder_stream *stream, struct sample_frame frame);

/* Takes a FRAME_C_FUNCTION, its closure or 0, and the frame that follows it, or NULL. If that is the
 * function's own native frame, the location stands for both and `merged` is set. */
capture_id c_function_location(struct decoder_stream *stream, struct decoded_vm *vm,
                               struct sample_frame frame, uint32_t closure, const struct sample_frame *callee,
                               bool *merged);
