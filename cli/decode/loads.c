#include "cli/decode/loads.h"

#include "cli/decode/locations.h"
#include "symbolize/lua/chunk_name.h"

enum decode_result load_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_load *record = payload;
    if (size < sizeof *record || record->slot >= LOAD_SLOTS)
        return DECODE_DAMAGED;
    free(stream->loads[record->slot]);
    stream->loads[record->slot] = copy_bytes(record->name, size - sizeof *record);
    return DECODE_DONE;
}

capture_id load_location(struct decoder_stream *stream, struct sample_frame frame)
{
    struct decoder *decoder = stream->decoder;
    if (frame.slot >= LOAD_SLOTS || !stream->loads[frame.slot])
        return unknown_location(decoder, UNKNOWN_DEFINITION);
    char *file = chunk_label(stream->loads[frame.slot]);
    char *name = format_text("[load %s]", file);
    struct capture_function function = {.kind = CAPTURE_FUNCTION_MARKER, .file = file, .name = name};
    struct capture_location location = {.function = capture_write(decoder->writer, &function)};
    free(name);
    free(file);
    return location_id(decoder, &location);
}
