#include "cli/capture/writer.h"

#include "cli/capture/format.h"
#include "cli/capture/recent_ids.h"
#include "cli/capture/schema.h"
#include "cli/capture/varint.h"
#include "contract/arch/registers.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

enum {
    /* zstd's memory grows with the largest frame, so with a high limit the recorder would grow
     * with the load. */
    FRAME_TARGET_SIZE = 240 << 10,
    MAX_STREAM_ROWS = 16384,
    COMPRESSION_LEVEL = 3,
    /* For at most 3 MB and 12 MB. */
    DEFINITION_DOUBLINGS = 3,
    STACK_DOUBLINGS = 5,
};

struct stream {
    struct byte_buffer columns[CAPTURE_MAX_FIELDS];
    uint64_t last_values[CAPTURE_MAX_FIELDS];
    uint32_t count;
};

struct capture_writer {
    int descriptor;
    int error;
    uint64_t size;
    uint64_t start_time;
    ZSTD_CCtx *compressor;
    struct byte_buffer frame, compressed, payload;
    struct byte_buffer header; /* the latest, to repeat at the end in case its frame gets damaged */
    struct recent_ids definitions, stacks;
    capture_id last_id[CAPTURE_KIND_COUNT];
    capture_id last_id_in_frame[CAPTURE_KIND_COUNT];
    struct stream streams[CAPTURE_KIND_COUNT];
};

static void write_out(struct capture_writer *writer, const uint8_t *bytes, size_t size)
{
    while (size && !writer->error) {
        ssize_t written = write(writer->descriptor, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
            writer->size += (size_t)written;
        } else if (errno == EAGAIN) {
            /* Whoever shares the descriptor has made it non-blocking. */
            poll(&(struct pollfd){.fd = writer->descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            writer->error = errno;
        }
    }
}

static uint64_t ticks_of(const struct capture_writer *writer, uint64_t time)
{
    return time > writer->start_time ? (time - writer->start_time) / CAPTURE_NANOSECONDS_PER_TICK : 0;
}

/* Trailing zeros are left out: a reader takes what is absent as zero. */
static size_t size_without_trailing_zeros(const struct byte_buffer *column)
{
    size_t size = column->size;
    while (size && !column->data[size - 1])
        size--;
    return size;
}

/* In every frame, so that no damage can make a reader decode the code as another processor's. */
static void put_processor(struct byte_buffer *frame)
{
    struct byte_buffer payload = {0};
    buffer_put_varint(&payload, ELF_MACHINE);
    buffer_put_varint(frame, capture_schemas[CAPTURE_PROCESSOR].tag);
    buffer_put_sized(frame, payload.data, payload.size);
    free(payload.data);
}

static void put_record(struct capture_writer *writer, enum capture_kind kind,
                       const struct byte_buffer *payload)
{
    if (!writer->frame.size && ELF_MACHINE != CAPTURE_DEFAULT_MACHINE)
        put_processor(&writer->frame);
    buffer_put_varint(&writer->frame, capture_schemas[kind].tag);
    buffer_put_sized(&writer->frame, payload->data, payload->size);
}

static void put_stream(struct capture_writer *writer, enum capture_kind kind)
{
    struct stream *stream = &writer->streams[kind];
    writer->payload.size = 0;
    buffer_put_varint(&writer->payload, stream->count);
    for (size_t i = 0; i < capture_schemas[kind].field_count; i++) {
        struct byte_buffer *column = &stream->columns[i];
        /* The first column is written in full, so that a reader can check the count against it. */
        buffer_put_sized(&writer->payload, column->data,
                         i ? size_without_trailing_zeros(column) : column->size);
        column->size = 0;
    }
    put_record(writer, kind, &writer->payload);
    stream->count = 0;
    memset(stream->last_values, 0, sizeof stream->last_values);
}

int capture_writer_flush(struct capture_writer *writer)
{
    for (enum capture_kind kind = 0; kind < CAPTURE_KIND_COUNT; kind++) {
        if (writer->streams[kind].count)
            put_stream(writer, kind);
    }
    if (writer->frame.size && !writer->error) {
        buffer_reserve(&writer->compressed, ZSTD_compressBound(writer->frame.size));
        size_t size = ZSTD_compress2(writer->compressor, writer->compressed.data, writer->compressed.capacity,
                                     writer->frame.data, writer->frame.size);
        if (ZSTD_isError(size))
            writer->error = ENOMEM;
        write_out(writer, writer->compressed.data, size);
    }
    writer->frame.size = 0;
    memset(writer->last_id_in_frame, 0, sizeof writer->last_id_in_frame);
    return writer->error;
}

static void add_to_stream(struct capture_writer *writer, enum capture_kind kind, const void *record)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    struct stream *stream = &writer->streams[kind];
    for (size_t i = 0; i < schema->field_count; i++) {
        uint64_t value = field_number(&schema->fields[i], record);
        if (schema->fields[i].type == FIELD_TIME)
            value = ticks_of(writer, value);
        if (field_is_stepped(&schema->fields[i])) {
            uint64_t step = zigzag_encode(value - stream->last_values[i]);
            stream->last_values[i] = value;
            value = step;
        }
        buffer_put_varint(&stream->columns[i], value);
    }
    if (++stream->count == MAX_STREAM_ROWS)
        capture_writer_flush(writer);
}

/* Appends the fields to the payload. With an `id`, references to the same kind count back from it. */
static void encode_fields(struct capture_writer *writer, enum capture_kind kind, const void *record,
                          capture_id id)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    for (const struct capture_field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        if (field_is_number(field)) {
            uint64_t value = field_number(field, record);
            if (field->type == FIELD_TIME)
                value = ticks_of(writer, value);
            else if (field->type == FIELD_REFERENCE && field->target == kind && id && value)
                value = id - value;
            buffer_put_varint(&writer->payload, value);
            continue;
        }
        struct capture_bytes bytes = field_bytes(field, record);
        if (field->type == FIELD_TEXT && bytes.size > CAPTURE_MAX_TEXT_SIZE)
            bytes.size = CAPTURE_MAX_TEXT_SIZE;
        buffer_put_sized(&writer->payload, bytes.data, bytes.size > CAPTURE_MAX_BYTES_SIZE ? 0 : bytes.size);
    }
}

static void put_payload(struct capture_writer *writer, enum capture_kind kind)
{
    put_record(writer, kind, &writer->payload);
    if (writer->frame.size >= FRAME_TARGET_SIZE)
        capture_writer_flush(writer);
}

static capture_id define(struct capture_writer *writer, enum capture_kind kind, const void *record)
{
    if (writer->last_id[kind] == UINT32_MAX) {
        writer->error = EOVERFLOW;
        return UINT32_MAX;
    }
    capture_id id = ++writer->last_id[kind];
    writer->payload.size = 0;
    buffer_put_varint(&writer->payload, id - writer->last_id_in_frame[kind]);
    writer->last_id_in_frame[kind] = id;
    encode_fields(writer, kind, record, id);
    put_payload(writer, kind);
    return id;
}

capture_id capture_write_stack(struct capture_writer *writer, capture_id caller, capture_id location)
{
    capture_id *id = recent_ids_at(&writer->stacks, key_of_pair(caller, location), STACK_DOUBLINGS);
    if (!*id)
        *id = define(writer, CAPTURE_STACK, &(struct capture_stack){caller, location});
    return *id;
}

capture_id capture_write_record(struct capture_writer *writer, enum capture_kind kind, const void *record)
{
    if (kind == CAPTURE_STACK) {
        const struct capture_stack *stack = record;
        return capture_write_stack(writer, stack->caller, stack->location);
    }
    if (capture_schemas[kind].storage == STORAGE_STREAM) {
        add_to_stream(writer, kind, record);
        return 0;
    }
    writer->payload.size = 0;
    encode_fields(writer, kind, record, 0);
    if (kind == CAPTURE_HEADER) {
        writer->header.size = 0;
        buffer_put_bytes(&writer->header, writer->payload.data, writer->payload.size);
    }
    if (capture_schemas[kind].storage == STORAGE_EVENT) {
        put_payload(writer, kind);
        return 0;
    }
    uint64_t key = key_of_bytes(writer->payload.data, writer->payload.size, (uint64_t)kind << 32);
    capture_id *id = recent_ids_at(&writer->definitions, key, DEFINITION_DOUBLINGS);
    if (!*id)
        *id = define(writer, kind, record);
    return *id;
}

struct capture_writer *capture_writer_open(int descriptor, const struct capture_header *header,
                                           uint64_t start_time)
{
    struct capture_writer *writer = allocate(1, sizeof *writer);
    writer->descriptor = descriptor;
    writer->start_time = start_time;
    writer->compressor = ZSTD_createCCtx();
    if (writer->compressor) {
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    } else {
        writer->error = ENOMEM;
    }
    uint8_t signature[CAPTURE_SIGNATURE_SIZE] = CAPTURE_MAGIC;
    signature[CAPTURE_MAGIC_SIZE] = CAPTURE_FORMAT_VERSION;
    write_out(writer, signature, sizeof signature);
    capture_write(writer, header);
    capture_writer_flush(writer);
    return writer;
}

uint64_t capture_writer_size(const struct capture_writer *writer)
{
    return writer->size;
}

int capture_writer_close(struct capture_writer *writer, uint64_t end_time)
{
    capture_writer_flush(writer);
    put_record(writer, CAPTURE_HEADER, &writer->header);
    capture_write(writer, &(struct capture_end){end_time});
    int error = capture_writer_flush(writer);

    for (enum capture_kind kind = 0; kind < CAPTURE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < CAPTURE_MAX_FIELDS; i++)
            free(writer->streams[kind].columns[i].data);
    }
    recent_ids_deinit(&writer->definitions);
    recent_ids_deinit(&writer->stacks);
    free(writer->frame.data);
    free(writer->compressed.data);
    free(writer->payload.data);
    free(writer->header.data);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return error;
}
