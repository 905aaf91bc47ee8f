#include "cli/decode/lua_frames.h"

#include "cli/decode/locations.h"
#include "cli/decode/naming.h"
#include "symbolize/lua/chunk_name.h"

static capture_id function_id(struct decoder_stream *stream, struct decoded_vm *vm,
                              struct lua_function *function)
{
    struct decoder *decoder = stream->decoder;
    if (is_written(decoder, function->written))
        return function->written.id;
    if (!function->file) {
        function->file = chunk_label(function->prototype->chunk_name);
        function->name = bytecode_builtin_name(function->prototype);
        function->is_builtin = *function->name.text;
        if (!function->is_builtin)
            naming_name_function(stream, vm, function);
    }
    return function->is_builtin ? 0 : lua_function_write(decoder, function);
}

capture_id lua_location(struct decoder_stream *stream, struct decoded_vm *vm, struct lua_function *function,
                        uint32_t position, uint32_t flags)
{
    const struct prototype *prototype = function->prototype;
    struct capture_location location = {
        .function = function_id(stream, vm, function),
        .line = prototype_line(prototype, position),
        .position = position < prototype->shape.bytecode_count ? position : CAPTURE_POSITION_UNKNOWN,
        .flags = flags};
    if (function->is_builtin)
        return named_location(stream->decoder, CAPTURE_FUNCTION_BUILTIN, function->name.text, flags);
    return location_id(stream->decoder, &location);
}

capture_id lua_location_at_line(struct decoder_stream *stream, struct decoded_vm *vm,
                                struct lua_function *function, uint32_t line)
{
    struct capture_location location = {
        .function = function_id(stream, vm, function), .line = line, .position = CAPTURE_POSITION_UNKNOWN};
    if (function->is_builtin)
        return named_location(stream->decoder, CAPTURE_FUNCTION_BUILTIN, function->name.text, 0);
    return location_id(stream->decoder, &location);
}
