#include "cli/decode/native_frames.h"

#include "cli/decode/locations.h"
#include "cli/decode/naming.h"

static struct decoded_module *module_of(struct decoder_stream *stream, struct sample_frame frame)
{
    return frame.slot < MODULE_SLOTS && stream->modules[frame.slot].native ? &stream->modules[frame.slot]
                                                                           : NULL;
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
        struct capture_location location = {.function =
                                                native_function_write(decoder, module, function, closure),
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

capture_id c_function_location(struct decoder_stream *stream, struct decoded_vm *vm,
                               struct sample_frame frame, uint32_t closure, const struct sample_frame *callee,
                               bool *merged)
{
    struct decoded_module *module = module_of(stream, frame);
    *merged = false;
    if (module) {
        struct c_function *called = c_function_note(stream->decoder, module, frame.position);
        /* `require` and a few more are plain C functions of LuaJIT's. */
        bool needs_name = called->function.nameless || starts_with(called->function.name, "lj_cf_");
        if (needs_name && closure)
            called = c_function_note_closure(stream->decoder, module, called, closure);
        closure = called->closure;
        if (needs_name && !*called->lua_name.text)
            naming_want_c_function(stream->decoder, vm, called, module->bias + frame.position);
        *merged = callee && callee->kind == FRAME_NATIVE && callee->slot == frame.slot &&
                  callee->position - called->function.start < called->function.size;
    }
    return location_in_closure(stream, *merged ? *callee : frame, closure).id;
}
