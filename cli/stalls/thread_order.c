#include "cli/stalls/thread_order.h"

#include "cli/stalls/steps.h"

/* In wall mode the recorder writes a wait at once, and a running thread's samples when it next drains the
 * ring. That is far less than this later. */
#define LONGEST_DELAY (2 * SECOND)

struct held_samples {
    ARRAY(struct thread_sample) samples;
    uint64_t next_release;
};

struct reordering {
    struct held_samples *threads;
    bool is_needed;
    thread_sample_visitor *visit;
    void *context;
};

static int compare_times(const void *left, const void *right)
{
    const struct thread_sample *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

static void release_up_to(struct reordering *order, capture_id thread, uint64_t time)
{
    struct held_samples *held = &order->threads[thread];
    struct thread_sample *samples = held->samples.items;
    if (!held->samples.count)
        return;
    qsort(samples, held->samples.count, sizeof *samples, compare_times);
    size_t released = 0;
    while (released < held->samples.count && samples[released].time <= time)
        order->visit(order->context, thread, &samples[released++]);
    held->samples.count -= released;
    memmove(samples, samples + released, held->samples.count * sizeof *samples);
}

static void take_sample(void *context, const struct profile_sample *sample)
{
    struct reordering *order = context;
    const struct capture_sample *record = sample->record;
    if (!sample_shows_thread(record))
        return;
    struct thread_sample taken = {sample->time, sample->weight, record->stack, record->waits, record->flags};
    if (!order->is_needed) {
        order->visit(order->context, record->thread, &taken);
        return;
    }
    struct held_samples *held = &order->threads[record->thread];
    if (taken.time + 4 * LONGEST_DELAY < held->next_release) {
        release_up_to(order, record->thread, UINT64_MAX);
        held->next_release = 0;
    }
    *ARRAY_PUSH(held->samples) = taken;
    if (taken.time >= held->next_release && taken.time > LONGEST_DELAY) {
        release_up_to(order, record->thread, taken.time - LONGEST_DELAY);
        held->next_release = taken.time + 2 * LONGEST_DELAY;
    }
}

void each_sample_in_thread_order(struct profile *profile, thread_sample_visitor *visit, void *context)
{
    size_t count = profile->catalog.threads.count;
    struct reordering order = {allocate(count, sizeof *order.threads), profile->mode == CAPTURE_MODE_WALL,
                               visit, context};
    profile_each_thread_sample(profile, take_sample, &order);
    for (capture_id thread = 0; thread < count; thread++) {
        release_up_to(&order, thread, UINT64_MAX);
        free(order.threads[thread].samples.items);
    }
    free(order.threads);
}
