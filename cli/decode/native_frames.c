#include "cli/decode/native_frames.h"

#include "cli/decode/locations.h"
#include "cli/decode/module_sweep.h"

enum decode_result module_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_module *record = payload;
    if (size < sizeof *record || record->slot >= MODULE_SLOTS)
        return DECODE_DAMAGED;
    stream->modules[record->slot] = (struct decoded_module){
        .native = module_set_open(&stream->decoder->modules, stream->pid, record, size),
        .bias = record->bias,
        .start = record->start,
        .end = record->end,
        .holds_vm = record->holds_vm};
    modules_sweep_if_crowded(stream->decoder);
    stream->module_definitions++;
    change_epoch(stream);
    return DECODE_DONE;
}

static struct decoded_module *module_of(struct decoder_stream *stream, struct sample_frame frame)
{
    return frame.slot < MODULE_SLOTS && stream->modules[frame.slot].native ? &stream->modules[frame.slot]
                                                                           : NULL;
}

static capture_id module_id(struct decoder *decoder, struct decoded_module *module)
{
    if (!is_written(decoder, module->written)) {
        const struct module_identity *identity = native_module_identity(module->native);
        struct capture_module record = {.path = native_module_path(module->native),
                                        .build_id = {identity->build_id, identity->build_id_size},
                                        .holds_vm = module->holds_vm,
                                        .check = identity->check,
                                        .checked_size = identity->checked_size};
        module->written = written_now(decoder, capture_write(decoder->writer, &record));
    }
    return module->written.id;
}

static struct c_function *find_c_function(struct decoder *decoder, uint64_t key)
{
    struct c_function *found;
    HASH_FIND(hh, decoder->naming.c_functions, &key, sizeof key, found);
    return found;
}

static uint64_t key_of_address(const struct decoded_module *module, uint64_t address)
{
    return KEY_OF_NUMBERS((uintptr_t)module->native, address);
}

static capture_id write_function(struct decoder *decoder, struct decoded_module *module,
                                 struct native_function function, uint32_t closure)
{
    const struct c_function *called =
        find_c_function(decoder, key_of_address(module, function.start) + closure);
    struct capture_function record = {.kind = CAPTURE_FUNCTION_NATIVE,
                                      .module = module_id(decoder, module),
                                      .variant = closure,
                                      .address = function.start,
                                      .name = function.name};
    if (called)
        record.flags = CAPTURE_FUNCTION_CALLED_FROM_LUA;
    else if (function.nameless && module->holds_vm)
        record.flags = CAPTURE_FUNCTION_VM_INTERNAL;
    if (called && *called->lua_name.text) {
        record.name = called->lua_name.text;
        record.name_rank = NAME_FROM_HEAP;
    }
    return capture_write(decoder->writer, &record);
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static uint32_t traits_of(const struct decoded_module *module, struct native_function function)
{
    if (!module->holds_vm)
        return 0;
    uint32_t traits = NATIVE_IN_VM_MODULE;
    if (function.nameless || starts_with(function.name, "lj_"))
        traits |= NATIVE_VM_INTERNAL;
    if (function.nameless || starts_with(function.name, "lj_cf_") || starts_with(function.name, "lj_ffh_"))
        traits |= NATIVE_MAY_BE_BUILTIN;
    if (!function.nameless && (starts_with(function.name, "lua_") || starts_with(function.name, "luaL_")))
        traits |= NATIVE_LUA_API;
    return traits;
}

static struct cached_location location_in_closure(struct decoder_stream *stream, struct sample_frame frame,
                                                  uint32_t closure)
{
    struct decoder *decoder = stream->decoder;
    struct decoded_module *module = module_of(stream, frame);
    if (!module)
        return (struct cached_location){.id = unknown_location(decoder, UNKNOWN_DEFINITION)};
    struct cached_location *entry =
        cached_location(decoder, key_of_address(module, frame.position) + module->holds_vm + closure);
    if (!entry->id) {
        struct native_function function = native_module_function(module->native, frame.position);
        struct capture_location location = {.function = write_function(decoder, module, function, closure),
                                            .position = frame.position};
        entry->id = capture_write(decoder->writer, &location);
        entry->traits = traits_of(module, function);
    }
    return *entry;
}

struct cached_location native_location(struct decoder_stream *stream, struct sample_frame frame)
{
    return location_in_closure(stream, frame, 0);
}

static struct c_function *add_c_function(struct decoder *decoder, struct decoded_module *module,
                                         struct native_function function, uint32_t closure)
{
    struct c_function *called = allocate(1, sizeof *called);
    *called = (struct c_function){.key = key_of_address(module, function.start) + closure,
                                  .closure = closure,
                                  .module = *module,
                                  .function = function};
    called->function.name = copy_text(function.name);
    HASH_ADD(hh, decoder->naming.c_functions, key, sizeof called->key, called);
    write_function(decoder, module, function, closure);
    return called;
}

static struct c_function *note_c_function(struct decoder *decoder, struct decoded_module *module,
                                          uint32_t entry)
{
    struct c_function *called = find_c_function(decoder, key_of_address(module, entry));
    if (called)
        return called;
    struct native_function function = native_module_function(module->native, entry);
    called = find_c_function(decoder, key_of_address(module, function.start));
    return called ? called : add_c_function(decoder, module, function, 0);
}

/* Closures that are made for each call, such as iterators, soon count as their function. */
static struct c_function *note_closure(struct decoder *decoder, struct decoded_module *module,
                                       struct c_function *function, uint32_t closure)
{
    enum {
        MAX_CLOSURES = 64
    };
    struct c_function *known = find_c_function(decoder, function->key + closure);
    if (known || function->closure_count == MAX_CLOSURES)
        return known ? known : function;
    function->closure_count++;
    return add_c_function(decoder, module, function->function, closure);
}

capture_id c_function_location(struct decoder_stream *stream, struct decoded_vm *vm,
                               struct sample_frame frame, uint32_t closure, const struct sample_frame *callee,
                               bool *merged)
{
    struct decoded_module *module = module_of(stream, frame);
    *merged = false;
    if (module) {
        struct c_function *called = note_c_function(stream->decoder, module, frame.position);
        /* `require` and a few more are plain C functions of LuaJIT's. */
        bool needs_name = called->function.nameless || starts_with(called->function.name, "lj_cf_");
        if (needs_name && closure)
            called = note_closure(stream->decoder, module, called, closure);
        closure = called->closure;
        if (needs_name && !*called->lua_name.text)
            naming_want_c_function(stream->decoder, vm, called, module->bias + frame.position);
        *merged = callee && callee->kind == FRAME_NATIVE && callee->slot == frame.slot &&
                  callee->position - called->function.start < called->function.size;
    }
    return location_in_closure(stream, *merged ? *callee : frame, closure).id;
}

void c_function_rename(struct decoder *decoder, struct c_function *function, const struct name *name)
{
    function->lua_name = *name;
    if (decoder->writer)
        write_function(decoder, &function->module, function->function, function->closure);
}

void c_function_free(struct c_function *function)
{
    free((void *)function->function.name);
    free(function);
}
