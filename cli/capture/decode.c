#include "cli/capture/decode.h"

#include "cli/capture/format.h"
#include "cli/capture/schema.h"

#include <stdlib.h>

void record_decoder_deinit(struct record_decoder *decoder)
{
    for (enum capture_kind kind = 0; kind < CAPTURE_KIND_COUNT; kind++)
        free(decoder->ids[kind].items);
}

static bool is_used_by_streams(enum capture_kind kind)
{
    for (const struct capture_schema *schema = capture_schemas; schema < capture_schemas + CAPTURE_KIND_COUNT;
         schema++)
        for (size_t i = 0; schema->storage == STORAGE_STREAM && i < schema->field_count; i++)
            if (schema->fields[i].type == FIELD_REFERENCE && schema->fields[i].target == kind)
                return true;
    return false;
}

void record_decoder_keep_for_streams(struct record_decoder *decoder)
{
    for (enum capture_kind kind = 0; kind < CAPTURE_KIND_COUNT; kind++) {
        bool is_needed = decoder->ids[kind].count > decoder->same_ids[kind] && is_used_by_streams(kind);
        size_t count = is_needed ? decoder->ids[kind].count : 0;
        struct id_pair *pairs = count ? copy_bytes(decoder->ids[kind].items, count * sizeof *pairs) : NULL;
        free(decoder->ids[kind].items);
        decoder->ids[kind].items = pairs;
        decoder->ids[kind].count = decoder->ids[kind].capacity = count;
    }
}

void record_decoder_begin_frame(struct record_decoder *decoder)
{
    memset(decoder->last_id_in_frame, 0, sizeof decoder->last_id_in_frame);
}

/* Returns 0 if it was never defined. Ids have no gaps unless a frame was lost. */
static capture_id translate(const struct record_decoder *decoder, enum capture_kind kind, uint64_t id)
{
    if (id <= decoder->same_ids[kind])
        return (capture_id)id;
    const struct id_pair *pairs = decoder->ids[kind].items;
    size_t high = decoder->ids[kind].count;
    if (id - 1 < high && pairs[id - 1].in_file == id)
        return pairs[id - 1].in_catalog;
    for (size_t low = 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pairs[middle].in_file == id)
            return pairs[middle].in_catalog;
        if (pairs[middle].in_file < id)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static uint64_t time_of(const struct record_decoder *decoder, uint64_t ticks)
{
    return decoder->start_time + ticks * CAPTURE_NANOSECONDS_PER_TICK;
}

static uint64_t decode_number(struct record_decoder *decoder, const struct capture_field *field,
                              enum capture_kind kind, uint64_t id, uint64_t value)
{
    if (field->type == FIELD_TIME)
        return time_of(decoder, value);
    if (field->type != FIELD_REFERENCE || !value)
        return value;
    capture_id known = translate(decoder, field->target, field->target == kind ? id - value : value);
    return known ? known : catalog_missing(decoder->catalog, field->target);
}

/* Returns 0 unless it is above every id before it. */
static capture_id decode_id(struct record_decoder *decoder, enum capture_kind kind, struct cursor *payload)
{
    uint64_t id = decoder->last_id_in_frame[kind] + cursor_varint(payload);
    size_t count = decoder->ids[kind].count;
    if (id > UINT32_MAX || (count && id <= decoder->ids[kind].items[count - 1].in_file))
        return 0;
    decoder->last_id_in_frame[kind] = (capture_id)id;
    return (capture_id)id;
}

bool record_decoder_add(struct record_decoder *decoder, enum capture_kind kind, struct cursor payload)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    capture_id id = 0;
    if (schema->storage == STORAGE_DEFINITION && !(id = decode_id(decoder, kind, &payload)))
        return false;

    union capture_record record = {0};
    char *texts[CAPTURE_MAX_FIELDS];
    size_t text_count = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct capture_field *field = &schema->fields[i];
        if (field_is_number(field)) {
            field_set_number(field, &record,
                             decode_number(decoder, field, kind, id, cursor_varint(&payload)));
            continue;
        }
        struct cursor part = cursor_sized(&payload);
        struct capture_bytes bytes = {part.next, part.left};
        if (field->type == FIELD_TEXT) {
            payload.broken |= bytes.size > CAPTURE_MAX_TEXT_SIZE;
            texts[text_count] = copy_bytes(bytes.data, bytes.size);
            bytes.data = (uint8_t *)texts[text_count++];
        }
        field_set_bytes(field, &record, bytes);
    }
    if (kind == CAPTURE_TRACE && decoder->catalog->skips_code)
        record.trace.code.size = 0;
    if (!payload.broken) {
        capture_id added = catalog_add(decoder->catalog, kind, &record);
        if (kind == CAPTURE_TRACE)
            decoder->catalog->traces.items[added].machine = decoder->machine;
        if (id)
            *ARRAY_PUSH(decoder->ids[kind]) = (struct id_pair){id, added};
        if (id == added && id == decoder->same_ids[kind] + 1)
            decoder->same_ids[kind] = id;
    }
    while (text_count)
        free(texts[--text_count]);
    return !payload.broken;
}

struct column {
    struct cursor values;
    uint64_t last;
};

static uint64_t next_in_column(const struct record_decoder *decoder, const struct capture_field *field,
                               struct column *column)
{
    uint64_t value = cursor_varint(&column->values);
    if (field_is_stepped(field)) {
        column->last += zigzag_decode(value);
        return field->type == FIELD_TIME ? time_of(decoder, column->last) : column->last;
    }
    if (field->type != FIELD_REFERENCE || !value)
        return value;
    capture_id known = translate(decoder, field->target, value);
    return known || field->target != CAPTURE_STACK ? known : decoder->missing_stack;
}

void record_decoder_visit(const struct record_decoder *decoder, enum capture_kind kind, struct cursor payload,
                          capture_visitor *visit, void *context)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    struct column columns[CAPTURE_MAX_FIELDS] = {0};
    uint64_t count = cursor_varint(&payload);
    for (size_t i = 0; i < schema->field_count; i++)
        columns[i].values = cursor_sized(&payload);
    for (; count && columns[0].values.left && !payload.broken; count--) {
        union capture_record record;
        for (size_t i = 0; i < schema->field_count; i++)
            field_set_number(&schema->fields[i], &record,
                             next_in_column(decoder, &schema->fields[i], &columns[i]));
        visit(context, &record);
    }
}
