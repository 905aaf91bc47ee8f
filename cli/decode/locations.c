#include "cli/decode/locations.h"

#include <stdio.h>

struct cached_location *cached_location(struct decoder *decoder, uint64_t key)
{
    struct cached_location *entry = &decoder->locations[key % DECODER_CACHED_LOCATIONS];
    if (entry->key != key)
        *entry = (struct cached_location){.key = key};
    return entry;
}

capture_id location_id(struct decoder *decoder, const struct capture_location *location)
{
    struct cached_location *entry = cached_location(
        decoder, KEY_OF_NUMBERS(location->function, location->line, location->position, location->flags));
    if (!entry->id)
        entry->id = capture_write(decoder->writer, location);
    return entry->id;
}

capture_id named_location(struct decoder *decoder, enum capture_function_kind kind, const char *name,
                          uint32_t flags)
{
    struct cached_location *entry = cached_location(decoder, key_of_text(name, key_of_pair(kind, flags)));
    if (!entry->id) {
        capture_id function =
            capture_write(decoder->writer, &(struct capture_function){.kind = kind, .name = name});
        entry->id =
            capture_write(decoder->writer, &(struct capture_location){.function = function, .flags = flags});
    }
    return entry->id;
}

capture_id unknown_location(struct decoder *decoder, uint32_t reason)
{
    const char *name = unknown_frame_name(reason < UNKNOWN_REASON_COUNT ? reason : UNKNOWN_DEFINITION);
    return named_location(decoder, CAPTURE_FUNCTION_UNKNOWN, name, 0);
}

const char *builtin_name(const struct decoded_vm *vm, uint32_t builtin)
{
    return vm && builtin < VM_MAX_BUILTINS ? vm->build->description.builtin_names[builtin] : "";
}

capture_id builtin_location(struct decoder *decoder, const struct decoded_vm *vm, uint32_t builtin,
                            uint32_t flags)
{
    const char *name = builtin_name(vm, builtin);
    char numbered[32];
    if (!*name) {
        snprintf(numbered, sizeof numbered, "builtin#%u", builtin);
        name = numbered;
    }
    return named_location(decoder, CAPTURE_FUNCTION_BUILTIN, name, flags);
}
