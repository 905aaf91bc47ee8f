#include "cli/capture/file.h"

#include "cli/capture/decode.h"
#include "cli/capture/format.h"
#include "cli/capture/frames.h"
#include "cli/capture/schema.h"
#include "cli/terminal/progress.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>

/* The work of reading, in bytes decompressed or kept, is limited in proportion to the file's size. Real
 * captures expand less than a hundred times. */
enum {
    FREE_WORK = 32 << 20,
    WORK_PER_BYTE = 512,
    WORK_PER_RECORD = 32,
    WORK_PER_TEXT = 32,
};

struct capture_reading {
    struct frame_source source;
    struct record_decoder decoder;
    uint64_t work;
};

static bool refuse(struct capture_file *file, char *error)
{
    file->error = error;
    return false;
}

static bool refuse_unreadable(struct capture_file *file, int error)
{
    const char *advice = error == ENOENT   ? ": make one with 'ljprof record -- COMMAND'"
                         : error == EACCES ? ": a capture is private to the user who recorded it"
                                           : "";
    return refuse(file, format_text("cannot read %s: %s%s", file->path, strerror(error), advice));
}

/* A file that ends inside its signature is a capture that was truncated. */
static bool check_signature(struct capture_file *file)
{
    const struct frame_source *source = &file->reading->source;
    size_t compared = source->size < CAPTURE_MAGIC_SIZE ? source->size : CAPTURE_MAGIC_SIZE;
    if (compared && memcmp(source->bytes, CAPTURE_MAGIC, compared) != 0)
        return refuse(
            file,
            format_text("%s is not an ljprof capture: make one with 'ljprof record -- COMMAND'", file->path));
    file->size = source->size;
    file->version = CAPTURE_FORMAT_VERSION;
    if (source->size < CAPTURE_SIGNATURE_SIZE)
        return true;
    memcpy(&file->version, source->bytes + CAPTURE_MAGIC_SIZE, sizeof file->version);
    file->version = le32toh(file->version);
    if (file->version > CAPTURE_FORMAT_VERSION)
        return refuse(file, format_text("%s was written by a newer ljprof (format %" PRIu32
                                        "; this one reads %d): upgrade to read it",
                                        file->path, file->version, CAPTURE_FORMAT_VERSION));
    return file->version ||
           refuse(file, format_text("%s is not an ljprof capture: its format version is 0", file->path));
}

static bool adopt(struct capture_file *file, const char *path, int descriptor)
{
    int error = errno;
    *file = (struct capture_file){
        .path = path, .header = {.timer = "", .command = "", .host_name = "", .recorder_version = ""}};
    if (descriptor < 0)
        return refuse_unreadable(file, error);
    file->reading = allocate(1, sizeof *file->reading);
    file->loaded_size = CAPTURE_SIGNATURE_SIZE;
    file->machine = file->reading->decoder.machine = CAPTURE_DEFAULT_MACHINE;
    error = frame_source_init(&file->reading->source, descriptor);
    return error ? refuse_unreadable(file, error) : check_signature(file);
}

/* A recorder locks the file that it writes. After its host is killed, it needs a moment to
 * notice and finish. */
static void await_recorder(int descriptor)
{
    enum {
        TRIES = 60,
        PAUSE_NANOSECONDS = 5000000
    };
    for (int i = 0; i < TRIES && flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK; i++)
        nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
    flock(descriptor, LOCK_UN);
}

bool capture_file_open(struct capture_file *file, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        await_recorder(descriptor);
    return adopt(file, path, descriptor);
}

bool capture_file_open_descriptor(struct capture_file *file, const char *path, int descriptor)
{
    return adopt(file, path, fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

void capture_file_close(struct capture_file *file)
{
    if (file->reading) {
        frame_source_deinit(&file->reading->source);
        record_decoder_deinit(&file->reading->decoder);
    }
    free(file->reading);
    free(file->error);
}

static void add_counters(struct capture_counters *sum, const struct capture_counters *more)
{
    const struct capture_schema *schema = &capture_schemas[CAPTURE_COUNTERS];
    for (const struct capture_field *field = schema->fields; field < schema->fields + schema->field_count;
         field++)
        field_set_number(field, sum, field_number(field, sum) + field_number(field, more));
}

static void take_note(struct capture_file *file, enum capture_kind kind)
{
    struct capture_reading *reading = file->reading;
    const struct catalog *catalog = reading->decoder.catalog;
    if (kind == CAPTURE_END) {
        file->end_time = catalog->ends.items[catalog->ends.count - 1].time;
        file->is_complete = true;
    } else if (kind == CAPTURE_COUNTERS) {
        add_counters(&file->counters, &catalog->counters.items[catalog->counters.count - 1]);
    } else if (kind == CAPTURE_PROCESSOR) {
        file->machine = catalog->processors.items[catalog->processors.count - 1].machine;
        reading->decoder.machine = file->machine;
    } else if (kind == CAPTURE_HEADER) {
        file->header = catalog->headers.items[catalog->headers.count - 1];
        /* Times that were read before a late header record must stay comparable with those after it. */
        if (!file->has_header && !file->damaged_parts)
            reading->decoder.start_time = file->header.start_unix_nanoseconds;
        file->start_time = reading->decoder.start_time;
        file->has_header = true;
    }
}

static uint64_t cost_of_keeping(enum capture_kind kind)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    uint64_t cost = schema->size + WORK_PER_RECORD;
    for (size_t i = 0; i < schema->field_count; i++)
        cost += field_is_number(&schema->fields[i]) ? 0 : WORK_PER_TEXT;
    return cost;
}

static bool is_code(enum capture_kind kind)
{
    return kind == CAPTURE_BYTECODE || kind == CAPTURE_TRACE_RANGE || kind == CAPTURE_TRACE_TARGET;
}

static bool load_frame(struct capture_file *file, struct cursor frame, uint64_t work_limit)
{
    struct capture_reading *reading = file->reading;
    bool sound = true;
    record_decoder_begin_frame(&reading->decoder);
    while (frame.left && reading->source.work <= work_limit) {
        uint64_t tag = cursor_varint(&frame);
        struct cursor payload = cursor_sized(&frame);
        enum capture_kind kind = capture_kind_of_tag(tag);
        if (frame.broken)
            break;
        if (kind == CAPTURE_KIND_COUNT && tag % 2)
            return refuse(file,
                          format_text("%s holds a record (tag %" PRIu64
                                      ") that this ljprof does not know and may not skip: upgrade to read it",
                                      file->path, tag));
        if (kind == CAPTURE_KIND_COUNT || capture_schemas[kind].storage == STORAGE_STREAM ||
            (reading->decoder.catalog->skips_code && is_code(kind)))
            continue;
        reading->source.work += cost_of_keeping(kind);
        if (record_decoder_add(&reading->decoder, kind, payload))
            take_note(file, kind);
        else
            sound = false;
    }
    file->damaged_parts += frame.broken || !sound;
    return true;
}

bool capture_file_load(struct capture_file *file, struct catalog *catalog)
{
    struct capture_reading *reading = file->reading;
    struct frame_source *source = &reading->source;
    int error = frame_source_follow_growth(source);
    if (error)
        return refuse_unreadable(file, error);
    file->size = source->size;
    reading->decoder.catalog = catalog;
    source->work = reading->work;

    uint64_t work_limit = FREE_WORK + (uint64_t)source->size * WORK_PER_BYTE;
    for (struct found_frame frame; frame_source_next(source, &file->loaded_size, work_limit, &frame);) {
        /* Ids restart after a second signature, so its samples would get the first capture's stacks. */
        if (frame.after_signature)
            return refuse(file, format_text("%s holds several captures, one after another: give each as a "
                                            "file of its own, and they merge",
                                            file->path));
        file->damaged_parts += frame.after_damage;
        if (!load_frame(file, frame.content, work_limit))
            return false;
        progress_show("Reading names", (double)file->loaded_size / (double)source->size);
    }
    frame_source_rest(source);
    reading->work = source->work;
    if (source->work > work_limit)
        return refuse(file,
                      format_text("%s claims far more data than its %zu bytes can hold: it is damaged, or "
                                  "ljprof did not write it",
                                  file->path, source->size));
    if (file->damaged_parts)
        reading->decoder.missing_stack = catalog_missing(catalog, CAPTURE_STACK);
    return true;
}

void capture_file_stop_loading(struct capture_file *file)
{
    frame_source_stop_following(&file->reading->source);
    record_decoder_keep_for_streams(&file->reading->decoder);
}

void capture_file_visit(struct capture_file *file, enum capture_kind kind, uint64_t *position,
                        capture_visitor *visit, void *context)
{
    struct capture_reading *reading = file->reading;
    if (*position < CAPTURE_SIGNATURE_SIZE)
        *position = CAPTURE_SIGNATURE_SIZE;
    struct found_frame frame;
    while (*position < file->loaded_size &&
           frame_source_next(&reading->source, position, UINT64_MAX, &frame)) {
        while (frame.content.left) {
            uint64_t tag = cursor_varint(&frame.content);
            struct cursor payload = cursor_sized(&frame.content);
            if (tag == capture_schemas[kind].tag)
                record_decoder_visit(&reading->decoder, kind, payload, visit, context);
        }
        progress_show("Reading samples", (double)*position / (double)file->loaded_size);
    }
    frame_source_rest(&reading->source);
}
