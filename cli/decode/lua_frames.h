/* Lua frames as locations of the capture. A function is named at its first use. */
#pragma once

#include "cli/decode/lua_function.h"

/* `vm` is the one that runs it, or NULL. The flags are those of enum capture_location_flag. */
capture_id lua_location(struct decoder_stream *stream, struct decoded_vm *vm, struct lua_function *function,
                        uint32_t position, uint32_t flags);

/* For a prototype in the short form. */
capture_id lua_location_at_line(struct decoder_stream *stream, struct decoded_vm *vm,
                                struct lua_function *function, uint32_t line);
