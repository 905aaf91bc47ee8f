#include "cli/recorder/recorder.h"

#include "cli/recorder/captures.h"
#include "cli/recorder/rotation_hook.h"

#define LONGEST_SLEEP (100 * MILLISECOND)
#define FLUSH_INTERVAL SECOND

static void close_source(struct recorder *recorder)
{
    recorder->source->kind->close(recorder->source, recorder->failure.text);
    sink_deinit(&recorder->sink);
}

bool recorder_open(struct recorder *recorder, struct source *source, const struct recorder_plan *plan)
{
    const struct recording_options *options = plan->options;
    *recorder = (struct recorder){.plan = *plan, .source = source};
    output_init(&recorder->output, options->output);
    sink_init(&recorder->sink, &options->settings);
    source->plan = &recorder->plan;
    source->sink = &recorder->sink;
    if (options->on_rotate[0])
        recorder->hook = rotation_hook_create(options->on_rotate);
    if (!source->kind->open(source, &recorder->failure) || !captures_begin(recorder)) {
        close_source(recorder);
        if (recorder->hook)
            rotation_hook_destroy(recorder->hook);
        return false;
    }
    recorder->start = monotonic_now();
    recorder->next_flush = recorder->start + FLUSH_INTERVAL;
    recorder->next_rotation = options->rotate_milliseconds
                                  ? recorder->start + options->rotate_milliseconds * MILLISECOND
                                  : UINT64_MAX;
    recorder->end = options->duration_milliseconds
                        ? recorder->start + options->duration_milliseconds * MILLISECOND
                        : UINT64_MAX;
    if (source->kind->begin)
        source->kind->begin(source);
    return true;
}

static void flush_now(struct recorder *recorder)
{
    captures_flush(recorder);
    recorder->next_flush = monotonic_now() + FLUSH_INTERVAL;
}

static void rotate(struct recorder *recorder, uint64_t now)
{
    uint64_t interval = recorder->plan.options->rotate_milliseconds * MILLISECOND;
    recorder->next_rotation += ((now - recorder->next_rotation) / interval + 1) * interval;
    captures_end(recorder);
    captures_begin(recorder);
}

bool recorder_step(struct recorder *recorder)
{
    struct source *source = recorder->source;
    uint64_t now = monotonic_now();
    if (now >= recorder->end || !source->kind->collect(source, now))
        return false;
    captures_tend(recorder);
    if (now >= recorder->next_flush || source->wants_flush)
        flush_now(recorder);
    source->wants_flush = false;
    if (source->kind->end_step)
        source->kind->end_step(source);
    if (now >= recorder->next_rotation)
        rotate(recorder, now);
    /* A later capture may succeed. */
    return !recorder->failure.text[0] || recorder->next_rotation != UINT64_MAX;
}

/* A short program gives little time to look at it, so the first steps come quickly. */
void recorder_sleep(struct recorder *recorder)
{
    uint64_t now = monotonic_now();
    uint64_t pause = 2 * MILLISECOND + (now - recorder->start) / 2;
    uint64_t until = now + (pause < LONGEST_SLEEP ? pause : LONGEST_SLEEP);
    until = until < recorder->end ? until : recorder->end;
    until = until < recorder->next_rotation ? until : recorder->next_rotation;
    until = until < recorder->sink.next_wall_look ? until : recorder->sink.next_wall_look;
    if (until > now)
        recorder->source->kind->sleep(recorder->source, until - now);
}

bool recorder_close(struct recorder *recorder)
{
    recorder->end = monotonic_now();
    recorder->source->kind->finish(recorder->source);
    captures_tend(recorder);
    captures_end(recorder);
    close_source(recorder);
    return !recorder->failure.text[0];
}

void recorder_deinit(struct recorder *recorder)
{
    if (recorder->hook)
        rotation_hook_destroy(recorder->hook);
    output_deinit(&recorder->output);
    recorder->source->kind->destroy(recorder->source);
}
