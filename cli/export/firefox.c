/* The Gecko profile format, version 24, for the Firefox Profiler. Its samples have no weight, so a heavy one
 * is repeated; allocations go in as markers, which have a size. A category is what ran. */
#include "cli/export/firefox_markers.h"
#include "cli/export/formats.h"
#include "cli/export/json_stream.h"
#include "cli/export/timeline.h"
#include "cli/report/paint.h"
#include "cli/report/titles.h"
#include "cli/terminal/message.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* At about 20 bytes each, more would not fit in the longest string that a browser can hold. */
enum {
    MOST_SAMPLES = 25 * 1000 * 1000
};

/* Each thread has its own tables. The indices hold an item's place plus one. */
struct thread_tables {
    const struct profile *profile;
    const uint8_t *paints;
    json_t *strings, *frames, *stacks;
    struct key_table string_index, frame_index, stack_index;
};

static uint32_t append(json_t *array, json_t *item)
{
    json_array_append_new(array, item);
    return (uint32_t)json_array_size(array);
}

/* The profiler takes "name (file:line)" for a script's function and "name (in library)" for a native one. */
static uint32_t string_of(struct thread_tables *tables, uint32_t frame_id)
{
    const struct profile_frame *frame = &tables->profile->frames.items[frame_id];
    uint32_t *place = key_table_at(&tables->string_index, frame_id);
    if (!*place) {
        bool in_library = frame->kind == CAPTURE_FUNCTION_NATIVE && *frame->file;
        *place = append(tables->strings, in_library ? json_sprintf("%s (in %s)", frame->label, frame->file)
                                                    : json_string(frame->label));
    }
    return *place - 1;
}

static uint32_t frame_of(struct thread_tables *tables, const struct profile_node *node, uint32_t paint)
{
    uint32_t *place = key_table_at(&tables->frame_index, KEY_OF_NUMBERS(node->frame, node->line, paint));
    if (!*place) {
        bool shown_with_scripts = tables->profile->frames.items[node->frame].kind != CAPTURE_FUNCTION_NATIVE;
        *place = append(tables->frames,
                        json_pack("[I b i n o? n I i]", (json_int_t)string_of(tables, node->frame),
                                  shown_with_scripts, 0, node->line ? json_integer(node->line) : NULL,
                                  (json_int_t)paint, 0));
    }
    return *place - 1;
}

/* A sample's category is that of its innermost frame, which therefore takes the sample's paint. */
static uint32_t stack_of(struct thread_tables *tables, uint32_t node_id, uint32_t paint)
{
    uint32_t place = key_table_get(&tables->stack_index, key_of_pair(node_id, paint));
    if (!place) {
        const struct profile_node *node = &tables->profile->nodes.items[node_id];
        json_t *prefix =
            node->parent ? json_integer(stack_of(tables, node->parent, tables->paints[node->parent])) : NULL;
        place =
            append(tables->stacks, json_pack("[o? I]", prefix, (json_int_t)frame_of(tables, node, paint)));
        *key_table_at(&tables->stack_index, key_of_pair(node_id, paint)) = place;
    }
    return place - 1;
}

static void write_samples(FILE *out, struct thread_tables *tables, const struct thread_run *run)
{
    double interval = 1e3 / tables->profile->frequency_hz, before = 0;
    size_t written = 0;
    for (const struct timed_sample *sample = run->samples; sample < run->samples + run->count; sample++) {
        uint32_t stack = stack_of(tables, sample->node, sample->paint);
        double time = (double)sample->time / 1e6;
        double step = fmin(interval, (time - before) / (double)sample->weight);
        for (uint64_t left = sample->weight; left--;)
            fprintf(out, "%s[%" PRIu32 ",%.3f,0]", json_comma(written++), stack, time - (double)left * step);
        before = time;
    }
}

/* The profiler opens on native allocations by itself where there are no samples, but not on a script's. */
static void write_allocations(FILE *out, struct thread_tables *tables, const struct thread_run *run)
{
    uint32_t name = append(tables->strings, json_string("Native allocation")) - 1;
    for (size_t i = 0; i < run->count; i++) {
        const struct timed_sample *sample = &run->samples[i];
        double time = (double)sample->time / 1e6;
        fprintf(out,
                "%s[%" PRIu32 ",%.3f,null,0,%d,{\"type\":\"Native allocation\",\"size\":%" PRIu64
                ",\"stack\":{\"samples\":{\"schema\":{\"stack\":0,\"time\":1},\"data\":[[%" PRIu32
                ",%.3f]]}}}]",
                json_comma(i), name, time, PAINT_GC, sample->weight,
                stack_of(tables, sample->node, sample->paint), time);
    }
}

static void write_tables(FILE *out, struct thread_tables *tables)
{
    fputs(",\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":", out);
    json_stream_value(out, tables->stacks);
    fputs("},\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,\"innerWindowID\":2,"
          "\"implementation\":3,\"line\":4,\"column\":5,\"category\":6,\"subcategory\":7},\"data\":",
          out);
    json_stream_value(out, tables->frames);
    fputs("},\"stringTable\":", out);
    json_stream_value(out, tables->strings);
    key_table_deinit(&tables->string_index);
    key_table_deinit(&tables->frame_index);
    key_table_deinit(&tables->stack_index);
}

static void write_thread(FILE *out, const struct profile *profile, const uint8_t *paints,
                         const struct firefox_markers *markers, const struct thread_run *run)
{
    const struct capture_thread *thread = &profile->catalog.threads.items[run->samples->thread];
    const struct capture_process *process = &profile->catalog.processes.items[thread->process];
    struct thread_tables tables = {.profile = profile,
                                   .paints = paints,
                                   .strings = json_array(),
                                   .frames = json_array(),
                                   .stacks = json_array()};
    json_stream_open_object(out, json_pack("{ss ss ss sI sI si sn}", "name", thread->name, "processType",
                                           "default", "processName", process->command, "pid",
                                           (json_int_t)process->pid, "tid", (json_int_t)thread->tid,
                                           "registerTime", 0, "unregisterTime"));
    fputs(",\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"eventDelay\":2},\"data\":[", out);
    if (!mode_is_in_bytes(profile->mode))
        write_samples(out, &tables, run);
    fputs("]},\"markers\":{\"schema\":{\"name\":0,\"startTime\":1,\"endTime\":2,\"phase\":3,\"category\":4,"
          "\"data\":5},\"data\":[",
          out);
    if (mode_is_in_bytes(profile->mode))
        write_allocations(out, &tables, run);
    firefox_markers_write(out, markers, run->samples->thread, tables.strings,
                          mode_is_in_bytes(profile->mode));
    fputs("]}", out);
    write_tables(out, &tables);
    fputs("}\n", out);
}

static json_t *meta_json(const struct profile *profile)
{
    json_t *categories = json_array();
    for (size_t i = 0; i < PAINT_COUNT; i++)
        append(categories, json_pack("{ss ss s[s]}", "name", paint_styles[i].name, "color",
                                     paint_styles[i].firefox_colour, "subcategories", "Other"));
    char *title = profile_title(profile);
    double interval = mode_is_in_bytes(profile->mode) ? 1 : 1e3 / profile->frequency_hz;
    json_t *meta = json_pack("{si sf sf sn si ss ss si si si si sb so so}", "version", 24, "interval",
                             interval, "startTime", (double)profile->start_time / 1e6, "shutdownTime",
                             "processType", 0, "product", title, "importedFrom", "ljprof " LJPROF_VERSION,
                             "stackwalk", 1, "debug", 0, "gcpoison", 0, "asyncstack", 0, "presymbolicated",
                             true, "categories", categories, "markerSchema", firefox_marker_schema());
    free(title);
    return meta;
}

int export_firefox(FILE *out, struct profile *profile)
{
    if (!mode_is_in_bytes(profile->mode) && profile->totals.weight > MOST_SAMPLES) {
        print_error("%" PRIu64 " samples are more than the Firefox Profiler can load (%d): choose fewer with "
                    "--from, --to or --thread",
                    profile->totals.weight, MOST_SAMPLES);
        return EXIT_FAILED;
    }
    struct timeline timeline;
    timeline_init(&timeline, profile);
    struct firefox_markers markers;
    firefox_markers_init(&markers, profile);
    uint8_t *paints = paint_nodes(profile);
    json_stream_open_object(
        out, json_pack("{so s[] s[] s[]}", "meta", meta_json(profile), "libs", "processes", "pausedRanges"));
    fputs(",\"threads\":[\n", out);
    for (size_t i = 0; i < timeline.threads.count; i++) {
        fputs(json_comma(i), out);
        write_thread(out, profile, paints, &markers, &timeline.threads.items[i]);
    }
    fputs("]}\n", out);
    free(paints);
    firefox_markers_deinit(&markers);
    timeline_deinit(&timeline);
    return EXIT_DONE;
}
