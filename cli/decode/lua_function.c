#include "cli/decode/lua_function.h"

#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/source_facts.h"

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
                                      .last_line = shape->first_line + shape->line_count,
                                      .code_hash = function->prototype->code_hash};
    if (function->prototype->short_identity)
        record.short_variant = function->prototype->short_identity + function->prototype->twin;
    if (!*record.name)
        record.name = is_main_chunk(function->prototype) && !function->rank ? "<main>" : "<anonymous>";
    return capture_write(decoder->writer, &record);
}

static void write_bytecode(struct decoder *decoder, const struct lua_function *function)
{
    const struct prototype *prototype = function->prototype;
    size_t size = prototype->shape.bytecode_count * sizeof(uint32_t);
    /* These let a reader verify a source file that the recorder did not have. */
    fact_list facts =
        prototype->lines && !function->source_hash ? facts_of_prototype(prototype) : (fact_list){0};
    struct capture_bytecode record = {
        .function = function->written.id,
        .build = vm_build_id(decoder, decoder->builds[prototype->vm_build]),
        .instructions = {(const uint8_t *)prototype->words, size},
        .lines = {(const uint8_t *)prototype->lines, prototype->lines ? size : 0},
        .facts = {(const uint8_t *)facts.items, facts.count * sizeof *facts.items}};
    if (prototype->words)
        capture_write(decoder->writer, &record);
    free(facts.items);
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

capture_id lua_function_write(struct decoder *decoder, struct lua_function *function)
{
    if (!is_written(decoder, function->written)) {
        function->written = written_now(decoder, write_function(decoder, function));
        write_bytecode(decoder, function);
    }
    return function->written.id;
}
