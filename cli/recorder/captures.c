#include "cli/recorder/captures.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/recorder/rotation_hook.h"
#include "cli/terminal/message.h"

enum {
    /* Of a process that has LuaJIT but has yet to run it. Past this, what is held is dropped. */
    MOST_HELD_BYTES = 8 << 20
};

static void fail(struct recorder *recorder, const struct option_error *error)
{
    if (recorder->plan.options->rotate_milliseconds && recorder->start &&
        strcmp(recorder->failure.text, error->text) != 0)
        print_warning("%s", error->text);
    recorder->failure = *error;
    recorder->capture_failed = true;
}

static void check_write(struct recorder *recorder, int cause)
{
    struct option_error error;
    if (!cause)
        return;
    option_error_set(&error,
                     "cannot write %s: %s. It holds the samples up to then; make room, or name "
                     "another file with -o or LJPROF_OUTPUT",
                     recorder->output.shown, strerror(cause));
    fail(recorder, &error);
}

static struct capture_header header_of(const struct recorder *recorder, struct utsname *system)
{
    static const uint32_t modes[] = {[SAMPLING_CPU] = CAPTURE_MODE_CPU,
                                     [SAMPLING_WALL] = CAPTURE_MODE_WALL,
                                     [SAMPLING_ALLOC] = CAPTURE_MODE_ALLOC};
    const struct recording_settings *settings = &recorder->plan.options->settings;
    uname(system);
    struct capture_header header = {
        .mode = modes[settings->mode],
        .frequency_hz = settings->frequency,
        .stacks = settings->stacks,
        .start_unix_nanoseconds = recorder->capture_start_unix,
        .command = recorder->plan.command,
        .host_name = system->nodename,
        .recorder_version = LJPROF_VERSION,
        .allocation_interval = settings->mode == SAMPLING_ALLOC ? settings->alloc_interval : 0,
        .precise = settings->precise,
        .jit_events = settings->jit_events,
        .handler_median_nanoseconds = handler_percentile(&recorder->capture_tally.counts, 0.5),
        .handler_p99_nanoseconds = handler_percentile(&recorder->capture_tally.counts, 0.99),
        .pause_median_nanoseconds = handler_percentile(&recorder->capture_tally.pauses, 0.5),
        .pause_p99_nanoseconds = handler_percentile(&recorder->capture_tally.pauses, 0.99),
        .longest_pause_nanoseconds = recorder->capture_tally.longest_pause};
    /* A percentile is only as exact as its bucket. */
    if (header.pause_p99_nanoseconds > header.longest_pause_nanoseconds)
        header.pause_p99_nanoseconds = header.longest_pause_nanoseconds;
    recorder->source->kind->describe(recorder->source, &header);
    return header;
}

static void write_notice(void *writer, enum capture_notice_level level, const char *text)
{
    capture_write((struct capture_writer *)writer, &(struct capture_notice){level, text});
}

static void describe(struct recorder *recorder)
{
    struct utsname system;
    struct capture_header header = header_of(recorder, &system);
    capture_write(recorder->writer, &header);
    recorder->source->kind->each_notice(recorder->source, write_notice, recorder->writer);
}

static bool open_output(struct recorder *recorder, struct option_error *error)
{
    struct output *output = &recorder->output;
    if (recorder->plan.descriptor >= 0) {
        output->descriptor = recorder->plan.descriptor;
        output->is_stream = true;
    } else if (!(recorder->plan.file_needs_lua && !recorder->captures ? output_hold : output_open)(output,
                                                                                                   error)) {
        return false;
    }
    if (output->is_stream && recorder->plan.options->rotate_milliseconds)
        return option_error_set(error, "--rotate needs a file that can be renamed: name one with -o");
    return true;
}

bool captures_begin(struct recorder *recorder)
{
    struct option_error error;
    if (!open_output(recorder, &error)) {
        fail(recorder, &error);
        return false;
    }
    recorder->capture_tally = (struct ring_tally){0};
    recorder->capture_failed = false;
    recorder->capture_start_unix = read_clock(CLOCK_REALTIME);
    struct utsname system;
    struct capture_header header = header_of(recorder, &system);
    recorder->writer = capture_writer_open(recorder->output.descriptor, &header, monotonic_now());
    sink_set_writer(&recorder->sink, recorder->writer);
    recorder->source->kind->define_owners(recorder->source);
    int cause = capture_writer_flush(recorder->writer);
    check_write(recorder, cause);
    if (cause) {
        sink_set_writer(&recorder->sink, NULL);
        capture_writer_close(recorder->writer, 0);
        recorder->writer = NULL;
        output_close(&recorder->output);
    }
    return !cause;
}

void captures_tend(struct recorder *recorder)
{
    struct option_error error;
    if (recorder->source->has_new_description && recorder->writer)
        describe(recorder);
    recorder->source->has_new_description = false;
    if (!recorder->output.is_held || !recorder->writer || recorder->capture_failed)
        return;
    if (recorder->source->has_seen_lua) {
        if (!output_release(&recorder->output, recorder->plan.host, &error))
            fail(recorder, &error);
    } else if (capture_writer_size(recorder->writer) > MOST_HELD_BYTES) {
        captures_end(recorder);
        captures_begin(recorder);
    }
}

static void write_counters(struct recorder *recorder)
{
    struct ring_tally news = recorder->sink.news;
    recorder->sink.news = (struct ring_tally){0};
    ring_tally_add(&recorder->capture_tally, &news);
    ring_tally_add(&recorder->sink.total, &news);
    uint64_t cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    capture_write(recorder->writer,
                  &(struct capture_counters){.lost = news.counts.lost,
                                             .overruns = news.counts.overruns,
                                             .handler_calls = handler_calls(&news.counts),
                                             .handler_nanoseconds = news.counts.handler_nanoseconds,
                                             .recorder_cpu_nanoseconds =
                                                 cpu - recorder->cpu_counted + news.helper_cpu_nanoseconds,
                                             .pauses = handler_calls(&news.pauses),
                                             .pause_nanoseconds = news.pauses.handler_nanoseconds});
    recorder->cpu_counted = cpu;
}

void captures_flush(struct recorder *recorder)
{
    if (!recorder->writer)
        return;
    write_counters(recorder);
    recorder->source->kind->each_notice(recorder->source, write_notice, recorder->writer);
    check_write(recorder, capture_writer_flush(recorder->writer));
}

static void hand_on(struct recorder *recorder)
{
    struct option_error error;
    char *path = output_put_aside(&recorder->output, recorder->capture_start_unix, &error);
    if (!path)
        fail(recorder, &error);
    else if (recorder->hook)
        rotation_hook_add(recorder->hook, path);
    else
        free(path);
}

void captures_end(struct recorder *recorder)
{
    if (!recorder->writer)
        return;
    sink_set_writer(&recorder->sink, NULL);
    write_counters(recorder);
    describe(recorder);
    if (!recorder->capture_tally.weight) {
        char *reason = recorder->source->kind->explain_emptiness(recorder->source);
        write_notice(recorder->writer, CAPTURE_EMPTY_REASON, reason);
        free(reason);
    }
    capture_writer_flush(recorder->writer);
    off_t before_end = (off_t)capture_writer_size(recorder->writer);
    check_write(recorder, capture_writer_close(recorder->writer, monotonic_now()));
    off_t size = recorder->output.is_stream ? -1 : lseek(recorder->output.descriptor, 0, SEEK_CUR);
    recorder->bytes += (uint64_t)(size < 0 ? before_end : size);
    recorder->writer = NULL;
    if (!recorder->output.is_held) {
        recorder->captures++;
        if (recorder->plan.options->rotate_milliseconds)
            hand_on(recorder);
    }
    output_close(&recorder->output);
}
