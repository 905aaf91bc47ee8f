/* speedscope's file format: an "evented" profile for each thread, so that its time order is real time. */
#include "cli/export/formats.h"
#include "cli/export/json_stream.h"
#include "cli/export/timeline.h"
#include "cli/report/titles.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef ARRAY(uint32_t) frame_list;

struct event_writer {
    FILE *out;
    const struct profile *profile;
    frame_list open, wanted; /* root first, and leaf first */
    size_t event_count;
};

static void write_event(struct event_writer *writer, char type, uint32_t frame, uint64_t at)
{
    /* Frame 0 is the root's, and is not written. */
    fprintf(writer->out, "%s{\"type\":\"%c\",\"frame\":%" PRIu32 ",\"at\":%" PRIu64 "}",
            json_comma(writer->event_count++), type, frame - 1, at);
}

/* Closes and opens frames so that the open ones are the path to `node`. */
static void move_to(struct event_writer *writer, uint32_t node, uint64_t at)
{
    const struct profile_node *nodes = writer->profile->nodes.items;
    for (; node; node = nodes[node].parent)
        *ARRAY_PUSH(writer->wanted) = nodes[node].frame;
    size_t shared = 0;
    while (shared < writer->open.count && writer->wanted.count &&
           writer->open.items[shared] == writer->wanted.items[writer->wanted.count - 1]) {
        shared++;
        writer->wanted.count--;
    }
    while (writer->open.count > shared)
        write_event(writer, 'C', writer->open.items[--writer->open.count], at);
    while (writer->wanted.count) {
        uint32_t frame = writer->wanted.items[--writer->wanted.count];
        *ARRAY_PUSH(writer->open) = frame;
        write_event(writer, 'O', frame, at);
    }
}

/* Each sample is as long as its weight. It follows the one before, unless the thread has been idle for
 * more than a period: so jitter leaves no gaps, and the picture is never far from the clock.
 * Allocations are laid end to end, in bytes. Returns the end. */
static uint64_t write_events(struct event_writer *writer, const struct thread_run *run)
{
    bool in_bytes = mode_is_in_bytes(writer->profile->mode);
    double period = in_bytes ? 1 : 1e9 / writer->profile->frequency_hz;
    uint64_t end = 0;
    for (const struct timed_sample *sample = run->samples; sample < run->samples + run->count; sample++) {
        uint64_t length = (uint64_t)llround((double)sample->weight * period);
        if (!in_bytes && (double)sample->time > (double)(end + length) + period) {
            move_to(writer, 0, end);
            end = sample->time - length;
        }
        move_to(writer, sample->node, end);
        end += length;
    }
    move_to(writer, 0, end);
    return end;
}

static void write_thread(FILE *out, const struct profile *profile, const struct thread_run *run)
{
    struct event_writer writer = {.out = out, .profile = profile};
    char *name = thread_title(profile, run->samples->thread);
    json_stream_open_object(out, json_pack("{ss ss ss si}", "type", "evented", "name", name, "unit",
                                           mode_is_in_bytes(profile->mode) ? "bytes" : "nanoseconds",
                                           "startValue", 0));
    fputs(",\"events\":[", out);
    uint64_t end = write_events(&writer, run);
    fprintf(out, "],\"endValue\":%" PRIu64 "}\n", end);
    free(name);
    free(writer.open.items);
    free(writer.wanted.items);
}

static json_t *frames_json(const struct profile *profile)
{
    json_t *frames = json_array();
    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        json_t *line = frame->kind == CAPTURE_FUNCTION_LUA ? json_integer(frame->line) : NULL;
        json_array_append_new(frames, json_pack("{ss ss* so*}", "name", frame->label, "file",
                                                *frame->file ? frame->file : NULL, "line", line));
    }
    return frames;
}

int export_speedscope(FILE *out, struct profile *profile)
{
    struct timeline timeline;
    timeline_init(&timeline, profile);
    char *title = profile_title(profile);
    json_stream_open_object(out, json_pack("{ss ss ss si s{so}}", "$schema",
                                           "https://www.speedscope.app/file-format-schema.json", "exporter",
                                           "ljprof@" LJPROF_VERSION, "name", title, "activeProfileIndex", 0,
                                           "shared", "frames", frames_json(profile)));
    fputs(",\"profiles\":[\n", out);
    for (size_t i = 0; i < timeline.threads.count; i++) {
        fputs(json_comma(i), out);
        write_thread(out, profile, &timeline.threads.items[i]);
    }
    fputs("]}\n", out);
    free(title);
    timeline_deinit(&timeline);
    return EXIT_DONE;
}
