#include "cli/decode/module_sweep.h"

#include "cli/decode/native_frames.h"

static void mark(struct key_table *in_use, const struct native_module *module)
{
    *key_table_at(in_use, (uintptr_t)module) = 1;
}

static bool is_marked(const struct native_module *module, const void *in_use)
{
    return key_table_get(in_use, (uintptr_t)module);
}

static void drop_c_functions(struct naming *naming, const struct key_table *in_use)
{
    struct c_function *function = naming->c_functions, *next = NULL;
    HASH_CLEAR(hh, naming->c_functions);
    for (; function; function = next) {
        next = function->hh.next;
        if (is_marked(function->module.native, in_use))
            HASH_ADD(hh, naming->c_functions, key, sizeof function->key, function);
        else
            c_function_free(function);
    }
}

void modules_sweep_if_crowded(struct decoder *decoder)
{
    if (!module_set_is_crowded(&decoder->modules))
        return;
    struct key_table in_use = {0};
    for (const struct decoder_stream *stream = decoder->streams; stream; stream = stream->next)
        for (size_t slot = 0; slot < MODULE_SLOTS; slot++)
            mark(&in_use, stream->modules[slot].native);
    for (size_t i = 0; i < decoder->naming.wanted.count; i++)
        if (decoder->naming.wanted.items[i].c)
            mark(&in_use, decoder->naming.wanted.items[i].c->module.native);
    /* Both are keyed by a module's address, which the next module may get. */
    drop_c_functions(&decoder->naming, &in_use);
    memset(decoder->locations, 0, sizeof decoder->locations);
    module_set_sweep(&decoder->modules, is_marked, &in_use);
    key_table_deinit(&in_use);
}
