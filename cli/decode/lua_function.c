#include "cli/decode/lua_function.h"

#include "cli/decode/aborts.h"
#include "cli/decode/locations.h"
#include "symbolize/lua/chunk_name.h"

struct lua_function *lua_function_retain(struct lua_function *function)
{
    function->references++;
    return function;
}

void lua_function_release(struct lua_function *function)
{
    if (!function || --function->references)
        return;
    prototype_release(function->prototype);
    free(function->file);
    free(function->source_path);
    free(function->reviews);
    free(function);
}

enum decode_result lua_function_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_prototype *record = payload;
    if (size < sizeof *record || record->slot >= PROTOTYPE_SLOTS)
        return DECODE_DAMAGED;
    struct decoded_build *build = stream->decoder->builds[record->vm_build];
    struct prototype *prototype =
        build ? prototype_decode(record, size, &build->description.layout, &build->opcodes) : NULL;
    struct lua_function **slot = &stream->functions[record->slot];
    struct lua_function *old = *slot;
    stream->prototypes[record->slot] = prototype;
    if (prototype && old && old->prototype->shape.address == prototype->shape.address &&
        old->prototype->identity == prototype->identity) {
        prototype->closure = prototype->closure ? prototype->closure : old->prototype->closure;
        prototype_release(old->prototype);
        old->prototype = prototype;
        aborts_review_again(stream, old);
        return DECODE_DONE;
    }
    /* A damaged definition empties the slot too: its samples must not take the old name. */
    lua_function_release(old);
    *slot = NULL;
    change_epoch(stream);
    if (!prototype)
        return DECODE_DAMAGED;
    *slot = allocate(1, sizeof **slot);
    **slot = (struct lua_function){
        .prototype = prototype, .variant = prototype->identity + prototype->twin, .references = 1};
    naming_learn_children(stream->decoder, prototype);
    return DECODE_DONE;
}

static capture_id write_source(struct decoder *decoder, const struct lua_function *function)
{
    const struct prototype *prototype = function->prototype;
    struct capture_source source = {.hash = function->source_hash};
    if (function->source_path)
        source.path =
            (struct capture_bytes){(const uint8_t *)function->source_path, strlen(function->source_path)};
    else if (function->source_hash)
        source.text =
            (struct capture_bytes){(const uint8_t *)prototype->chunk_name, prototype->chunk_name_size};
    else
        return 0;
    return capture_write(decoder->writer, &source);
}

static capture_id write_function(struct decoder *decoder, const struct lua_function *function)
{
    const struct prototype_shape *shape = &function->prototype->shape;
    struct capture_function record = {.kind = CAPTURE_FUNCTION_LUA,
                                      .file = function->file,
                                      .line = shape->first_line,
                                      .variant = function->variant,
                                      .name = function->name.text,
                                      .name_rank = function->rank,
                                      .source = write_source(decoder, function),
                                      .last_line = shape->first_line + shape->line_count};
    if (!*record.name)
        record.name = is_main_chunk(function->prototype) && !function->rank ? "<main>" : "<anonymous>";
    return capture_write(decoder->writer, &record);
}

static void write_bytecode(struct decoder *decoder, const struct lua_function *function)
{
    const struct prototype *prototype = function->prototype;
    size_t size = prototype->shape.bytecode_count * sizeof(uint32_t);
    struct capture_bytecode record = {
        .function = function->written.id,
        .build = vm_build_id(decoder, decoder->builds[prototype->vm_build]),
        .instructions = {(const uint8_t *)prototype->words, size},
        .lines = {(const uint8_t *)prototype->lines, prototype->lines ? size : 0}};
    if (prototype->words)
        capture_write(decoder->writer, &record);
}

void lua_function_rename(struct decoder *decoder, struct lua_function *function, const struct name *name,
                         enum name_rank rank)
{
    if (rank <= function->rank)
        return;
    function->name = *name;
    function->rank = rank;
    const char *first_parameter = prototype_local_name(function->prototype, 0, 0);
    if (rank != NAME_FROM_SOURCE && rank != NAME_FROM_BOTH && first_parameter &&
        !strcmp(first_parameter, "self"))
        name_mark_method(&function->name);
    if (decoder->writer && is_written(decoder, function->written))
        write_function(decoder, function);
}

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
    if (!function->is_builtin) {
        function->written = written_now(decoder, write_function(decoder, function));
        write_bytecode(decoder, function);
    }
    return function->written.id;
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
