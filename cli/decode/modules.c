#include "cli/decode/modules.h"

#include "cli/decode/naming.h"

static void mark(struct key_table *in_use, const struct native_module *module)
{
    *key_table_at(in_use, (uintptr_t)module) = 1;
}

static bool is_marked(const struct native_module *module, const void *in_use)
{
    return key_table_get(in_use, (uintptr_t)module);
}

/* Keeps the recorder from growing under a host that keeps loading new libraries. */
static void sweep_if_crowded(struct decoder *decoder)
{
    if (!module_set_is_crowded(&decoder->modules))
        return;
    struct key_table in_use = {0};
    for (const struct decoder_stream *stream = decoder->streams; stream; stream = stream->next)
        for (size_t slot = 0; slot < MODULE_SLOTS; slot++)
            mark(&in_use, stream->modules[slot].native);
    for (size_t i = 0; i < decoder->naming->wanted.count; i++)
        if (decoder->naming->wanted.items[i].c)
            mark(&in_use, decoder->naming->wanted.items[i].c->module.native);
    /* Both are keyed by a module's address, which the next module may get. */
    c_functions_sweep(decoder, &in_use);
    memset(decoder->locations, 0, sizeof decoder->locations);
    module_set_sweep(&decoder->modules, is_marked, &in_use);
    key_table_deinit(&in_use);
}

enum decode_result module_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_module *record = payload;
    if (size < sizeof *record || record->slot >= MODULE_SLOTS)
        return DECODE_DAMAGED;
    if (stream->new_modules.count == MODULE_SLOTS)
        modules_open_new(stream, 0);
    *ARRAY_PUSH(stream->new_modules) =
        (struct module_sighting){.target = stream->target, .record = copy_bytes(payload, size), .size = size};
    return DECODE_DONE;
}

void modules_open_new(struct decoder_stream *stream, uint64_t time)
{
    for (size_t i = 0; i < stream->new_modules.count; i++) {
        struct module_sighting *sighting = &stream->new_modules.items[i];
        const struct record_module *record = sighting->record;
        sighting->time = time;
        stream->modules[record->slot] =
            (struct decoded_module){.native = module_set_open(&stream->decoder->modules, sighting),
                                    .bias = record->bias,
                                    .start = record->start,
                                    .end = record->end,
                                    .holds_vm = record->holds_vm};
        stream->module_definitions++;
    }
    modules_forget_new(stream);
    sweep_if_crowded(stream->decoder);
    change_version(stream);
}

void modules_forget_new(struct decoder_stream *stream)
{
    for (size_t i = 0; i < stream->new_modules.count; i++)
        free((void *)stream->new_modules.items[i].record);
    free(stream->new_modules.items);
    memset(&stream->new_modules, 0, sizeof stream->new_modules);
}
