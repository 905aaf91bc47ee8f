/* pprof's gzipped protocol buffer. Messages that follow each other merge, so the profile is written as many
 * small ones, each with a single sample, location, function or string. */
#include "cli/capture/varint.h"
#include "cli/export/formats.h"
#include "cli/report/titles.h"
#include "cli/support/gzip_stream.h"
#include "cli/terminal/message.h"

#include <inttypes.h>
#include <math.h>
#include <pprof.pb-c.h>
#include <stdlib.h>

enum {
    MAPPING_ID = 1,
    MANY_LABEL_SETS = 200
};

/* In the order of EXPORT_LABEL_CHOICES. */
enum label {
    LABEL_STATE,
    LABEL_PID,
    LABEL_TID,
    LABEL_THREAD,
    LABEL_ZONE,
    LABEL_TRACE,
    LABEL_CPU,
    LABEL_COUNT
};

/* A group of samples that are identical in pprof, which has no timestamps. */
struct sample_group {
    struct capture_sample first;
    uint32_t node;
    uint64_t weight;
};

struct pprof_writer {
    const struct profile *profile;
    unsigned labels; /* a bit for each that is wanted */
    struct gzip_stream stream;
    struct byte_buffer packed;
    struct key_table strings, locations, functions, group_index, label_sets;
    ARRAY(struct sample_group) groups;
    ARRAY(uint64_t) location_ids;
};

#define PART(...)                                                                                            \
    (&(Pprof__Profile){.base = PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})

static void write_part(struct pprof_writer *writer, const Pprof__Profile *part)
{
    buffer_reserve(&writer->packed, pprof__profile__get_packed_size(part));
    gzip_stream_write(&writer->stream, writer->packed.data, pprof__profile__pack(part, writer->packed.data));
}

static int64_t string_of(struct pprof_writer *writer, const char *text)
{
    uint32_t *place = key_table_at(&writer->strings, key_of_text(text, 0));
    if (!*place) {
        *place = (uint32_t)writer->strings.count;
        write_part(writer, PART(.n_string_table = 1, .string_table = (char **)&text));
    }
    return *place - 1;
}

/* The name has its place in it, or pprof would add up every "<anonymous>". */
static uint64_t function_of(struct pprof_writer *writer, uint32_t frame_id)
{
    uint32_t *id = key_table_at(&writer->functions, frame_id);
    if (!*id) {
        const struct profile_frame *frame = &writer->profile->frames.items[frame_id];
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = *id = (uint32_t)writer->functions.count;
        function.name = string_of(writer, frame->label);
        function.filename = string_of(writer, frame->file);
        function.start_line = frame->line;
        write_part(writer, PART(.n_function = 1, .function = (Pprof__Function *[]){&function}));
    }
    return *id;
}

static uint64_t location_of(struct pprof_writer *writer, const struct profile_node *node)
{
    uint32_t *id = key_table_at(&writer->locations, key_of_pair(node->frame, node->line));
    if (!*id) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = function_of(writer, node->frame);
        line.line = node->line;
        Pprof__Location location = PPROF__LOCATION__INIT;
        location.id = *id = (uint32_t)writer->locations.count;
        location.mapping_id = MAPPING_ID;
        location.n_line = 1;
        location.line = (Pprof__Line *[]){&line};
        write_part(writer, PART(.n_location = 1, .location = (Pprof__Location *[]){&location}));
    }
    return *id;
}

/* Returns NULL if the sample has no such label. The caller frees it. */
static char *label_value(const struct profile *profile, const struct capture_sample *record, enum label label)
{
    const struct catalog *catalog = &profile->catalog;
    const struct capture_thread *thread = &catalog->threads.items[record->thread];
    switch (label) {
    case LABEL_STATE:
        return copy_text(vm_state_name(record->state));
    case LABEL_PID:
        return format_text("%" PRIu32, catalog->processes.items[thread->process].pid);
    case LABEL_TID:
        return format_text("%" PRIu32, thread->tid);
    case LABEL_THREAD:
        return *thread->name ? copy_text(thread->name) : NULL;
    case LABEL_ZONE:
        return record->zone ? zone_title(profile, record->zone) : NULL;
    case LABEL_TRACE:
        return record->trace ? format_text("#%" PRIu32, catalog->traces.items[record->trace].number) : NULL;
    default:
        return profile->mode == CAPTURE_MODE_WALL
                   ? copy_text(record->flags & CAPTURE_SAMPLE_OFF_CPU ? "off" : "on")
                   : NULL;
    }
}

/* The sample has room for LABEL_COUNT. */
static void add_labels(struct pprof_writer *writer, Pprof__Sample *sample,
                       const struct capture_sample *record)
{
    static const char *const keys[LABEL_COUNT] = {"state", "pid", "tid", "thread", "zone", "trace", "cpu"};
    uint64_t set = 0;
    for (enum label kind = 0; kind < LABEL_COUNT; kind++) {
        char *value = writer->labels & 1U << kind ? label_value(writer->profile, record, kind) : NULL;
        if (!value)
            continue;
        Pprof__Label *label = sample->label[sample->n_label++];
        pprof__label__init(label);
        label->key = string_of(writer, keys[kind]);
        label->str = string_of(writer, value);
        set = key_of_text(value, set + kind);
        free(value);
    }
    *key_table_at(&writer->label_sets, set | 1) = 1;
}

static void write_group(struct pprof_writer *writer, const struct sample_group *group)
{
    const struct profile *profile = writer->profile;
    writer->location_ids.count = 0;
    for (uint32_t node = group->node; node; node = profile->nodes.items[node].parent)
        *ARRAY_PUSH(writer->location_ids) = location_of(writer, &profile->nodes.items[node]);

    int64_t values[2] = {(int64_t)group->weight};
    Pprof__Label labels[LABEL_COUNT], *label_list[LABEL_COUNT];
    for (size_t i = 0; i < LABEL_COUNT; i++)
        label_list[i] = &labels[i];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = writer->location_ids.count;
    sample.location_id = writer->location_ids.items;
    sample.n_value = 1;
    sample.value = values;
    sample.label = label_list;
    if (!mode_is_in_bytes(profile->mode))
        values[sample.n_value++] = llround(profile_seconds(profile, group->weight) * 1e9);
    add_labels(writer, &sample, &group->first);
    write_part(writer, PART(.n_sample = 1, .sample = (Pprof__Sample *[]){&sample}));
}

static Pprof__ValueType value_type(struct pprof_writer *writer, const char *type, const char *unit)
{
    Pprof__ValueType made = PPROF__VALUE_TYPE__INIT;
    made.type = string_of(writer, type);
    made.unit = string_of(writer, unit);
    return made;
}

/* The types have the names that Go's runtime uses, which profile databases recognise. */
static void write_units(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    if (mode_is_in_bytes(profile->mode)) {
        Pprof__ValueType period = value_type(writer, "space", "bytes");
        Pprof__ValueType bytes = value_type(
            writer,
            profile->selection.live || profile->mode == CAPTURE_MODE_HEAP ? "inuse_space" : "alloc_space",
            "bytes");
        write_part(writer,
                   PART(.n_sample_type = 1, .sample_type = (Pprof__ValueType *[]){&bytes},
                        .period_type = &period, .period = (int64_t)profile->header->allocation_interval));
    } else {
        Pprof__ValueType count = value_type(writer, "samples", "count");
        Pprof__ValueType time = value_type(writer, capture_mode_name(profile->mode), "nanoseconds");
        write_part(writer, PART(.n_sample_type = 2, .sample_type = (Pprof__ValueType *[]){&count, &time},
                                .period_type = &time, .period = llround(1e9 / profile->frequency_hz)));
    }
}

/* One mapping, which says that the names are final, keeps pprof from looking for binaries. */
static void write_heading(struct pprof_writer *writer)
{
    string_of(writer, "");
    struct time_span span = profile_span(writer->profile);
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
    write_part(writer, PART(.n_mapping = 1, .mapping = (Pprof__Mapping *[]){&mapping},
                            .time_nanos = (int64_t)(writer->profile->start_time + span.start),
                            .duration_nanos = (int64_t)span.length));
    write_units(writer);
}

static void group_sample(void *context, const struct profile_sample *sample)
{
    struct pprof_writer *writer = context;
    const struct capture_sample *record = sample->record;
    const struct catalog *catalog = &writer->profile->catalog;
    const uint64_t sources[LABEL_COUNT] = {[LABEL_STATE] = record->state,
                                           [LABEL_PID] = catalog->threads.items[record->thread].process,
                                           [LABEL_TID] = record->thread,
                                           [LABEL_THREAD] = record->thread,
                                           [LABEL_ZONE] = record->zone,
                                           [LABEL_TRACE] = record->trace,
                                           [LABEL_CPU] = record->flags & CAPTURE_SAMPLE_OFF_CPU};
    uint64_t values[LABEL_COUNT];
    for (enum label kind = 0; kind < LABEL_COUNT; kind++)
        values[kind] = writer->labels & 1U << kind ? sources[kind] : 0;
    uint64_t key = key_of_bytes(values, sizeof values, sample->node);
    struct sample_group *group = KEYED_ITEM(&writer->group_index, writer->groups, key);
    if (!group->weight)
        *group = (struct sample_group){.first = *record, .node = sample->node};
    group->weight += sample->weight;
}

/* Returns the number of different sets of labels. */
static size_t write_profile(FILE *out, struct profile *profile, unsigned labels)
{
    struct pprof_writer writer = {.profile = profile, .labels = labels};
    profile_each_sample(profile, group_sample, &writer);
    gzip_stream_init(&writer.stream, out);
    write_heading(&writer);
    for (size_t i = 0; i < writer.groups.count; i++)
        write_group(&writer, &writer.groups.items[i]);
    gzip_stream_finish(&writer.stream);

    size_t label_sets = writer.label_sets.count;
    key_table_deinit(&writer.label_sets);
    key_table_deinit(&writer.strings);
    key_table_deinit(&writer.locations);
    key_table_deinit(&writer.functions);
    key_table_deinit(&writer.group_index);
    free(writer.groups.items);
    free(writer.location_ids.items);
    free(writer.packed.data);
    return label_sets;
}

int export_pprof_with_labels(FILE *out, struct profile *profile, unsigned labels)
{
    write_profile(out, profile, labels);
    return EXIT_DONE;
}

int export_pprof(FILE *out, struct profile *profile)
{
    size_t label_sets = write_profile(out, profile, ~0U);
    if (label_sets > MANY_LABEL_SETS)
        print_warning(
            "the samples have %zu different sets of labels, and a profile store makes a series of each: "
            "for one, keep fewer with --labels state or --labels none",
            label_sets);
    return EXIT_DONE;
}
