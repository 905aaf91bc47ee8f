#include "cli/decode/zones.h"

#include <string.h>

#include "contract/record_zones.h"

struct zone_path {
    uint32_t count;
    const struct record_zone *zones[ZONE_MAX_DEPTH];
};

static bool parse(const struct record_zones *record, size_t size, struct zone_path *out)
{
    if (size < sizeof *record)
        return false;
    size -= sizeof *record;
    out->count = 0;
    for (size_t offset = 0; offset < size;) {
        const struct record_zone *zone = (const void *)(record->zones + offset);
        if (out->count == ZONE_MAX_DEPTH || size - offset < sizeof *zone || zone->name_size > ZONE_MAX_NAME ||
            record_zone_size((uint32_t)zone->name_size) > size - offset)
            return false;
        out->zones[out->count++] = zone;
        offset += record_zone_size((uint32_t)zone->name_size);
    }
    return out->count > 0;
}

static capture_id write_path(struct capture_writer *writer, const struct zone_path *path)
{
    capture_id id = 0;
    for (uint32_t i = 0; i < path->count; i++) {
        const struct record_zone *zone = path->zones[i];
        char name[ZONE_MAX_NAME + 1];
        memcpy(name, zone->name, zone->name_size);
        name[zone->name_size] = '\0';
        for (size_t at = 0; at < zone->name_size; at++)
            if (!name[at])
                name[at] = '?';
        id = capture_write(writer, &(struct capture_zone){.parent = id, .name = name});
    }
    return id;
}

/* An instance is identified by its start time. Returns that of the innermost timed zone among
 * the first `count`. */
static uint64_t innermost_instance(const struct zone_path *path, uint32_t count)
{
    while (count && !path->zones[count - 1]->start)
        count--;
    return count ? path->zones[count - 1]->start : 0;
}

enum decode_result zones_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    struct zone_path path;
    stream->zones.count = 0;
    if (!parse(payload, size, &path))
        return DECODE_DAMAGED;
    /* The capture may change before the sample comes. */
    stream->zones.items = grow_array(stream->zones.items, &stream->zones.capacity, size, 1);
    memcpy(stream->zones.items, payload, size);
    stream->zones.count = size;
    return DECODE_DONE;
}

void zones_label(const struct decoder_stream *stream, struct capture_sample *sample)
{
    struct zone_path path;
    if (!parse((const void *)stream->zones.items, stream->zones.count, &path))
        return;
    sample->zone = write_path(stream->decoder->writer, &path);
    sample->zone_instance = innermost_instance(&path, path.count);
}

enum decode_result zone_end_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_zones *record = payload;
    struct capture_writer *writer = stream->decoder->writer;
    struct zone_path path;
    if (!parse(record, size, &path))
        return DECODE_DAMAGED;
    uint64_t start = path.zones[path.count - 1]->start;
    if (!start)
        return DECODE_DAMAGED;
    if (writer)
        capture_write(writer, &(struct capture_zone_instance){
                                  .time = start,
                                  .duration = record->end > start ? record->end - start : 0,
                                  .zone = write_path(writer, &path),
                                  .thread = stream->thread,
                                  .instance = start,
                                  .parent_instance = innermost_instance(&path, path.count - 1)});
    return DECODE_DONE;
}
