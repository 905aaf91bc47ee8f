#include "cli/export/timeline.h"

#include "cli/report/paint.h"

#include <stdlib.h>

static void collect_sample(void *context, const struct profile_sample *sample)
{
    struct timeline *timeline = context;
    *ARRAY_PUSH(timeline->samples) = (struct timed_sample){
        .time = sample->time,
        .weight = sample->weight,
        .thread = sample->record->thread,
        .node = sample->node,
        .paint = paint_of_sample(sample->record),
    };
}

static int compare_samples(const void *left, const void *right)
{
    const struct timed_sample *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

static int compare_runs(const void *left, const void *right)
{
    const struct thread_run *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : compare_samples(a->samples, b->samples);
}

void timeline_init(struct timeline *timeline, struct profile *profile)
{
    *timeline = (struct timeline){0};
    profile_each_sample(profile, collect_sample, timeline);
    if (!timeline->samples.count)
        return;
    qsort(timeline->samples.items, timeline->samples.count, sizeof(struct timed_sample), compare_samples);

    struct thread_run *run = NULL;
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct timed_sample *sample = &timeline->samples.items[i];
        if (!run || run->samples->thread != sample->thread) {
            run = ARRAY_PUSH(timeline->threads);
            run->samples = sample;
        }
        run->count++;
        run->weight += sample->weight;
    }
    qsort(timeline->threads.items, timeline->threads.count, sizeof *run, compare_runs);
}

void timeline_deinit(struct timeline *timeline)
{
    free(timeline->samples.items);
    free(timeline->threads.items);
}
