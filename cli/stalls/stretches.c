/* Cuts each thread's time into stretches of work, at the waits between them. */
#include "cli/stalls/idle_places.h"
#include "cli/stalls/steps.h"
#include "cli/stalls/thread_order.h"

/* One frame at 60 Hz. Nobody notices less. */
#define SHORTEST_STALL (16 * MILLISECOND)
/* The agent may give a sample this much kernel time from before the thread's last wait. */
#define KERNEL_CREDIT (25 * MILLISECOND)

/* Stalls in a thread's first second are its start-up, unless that is over a tenth of its life. */
#define START_UP SECOND

/* A thread whose stalls take more of its life is a batch job, unless it keeps going back to short work. */
static const double MOST_STALLED = 0.8;
enum {
    LEAST_RECOVERIES = 3
};

struct thread_state {
    bool has_sample, is_working;
    uint64_t first_time, last_time; /* of its samples */
    uint64_t start;                 /* of the stretch that it is in */
    uint64_t last_blocked;          /* in that stretch, or 0 */
    uint64_t waits, working_time;
    length_list lengths;
};

struct cutter {
    struct stalls *stalls;
    struct idle_places idle;
    struct thread_state *threads;
    uint64_t shortest_kept;
};

static void end_stretch(struct cutter *cutter, capture_id id, bool is_last)
{
    struct thread_state *thread = &cutter->threads[id];
    if (!thread->is_working)
        return;
    uint64_t length = thread->last_time - thread->start;
    if (length >= cutter->shortest_kept)
        stalls_add(
            cutter->stalls,
            (struct stall){.start = thread->start, .length = length, .thread = id, .is_at_edge = is_last});
    length_list_add(&thread->lengths, length);
    thread->working_time += length;
    thread->is_working = false;
    thread->last_blocked = 0;
}

static uint64_t time_of_weight(const struct stalls *stalls, uint64_t weight)
{
    return weight < UINT64_MAX / 2 / stalls->period ? weight * stalls->period : UINT64_MAX / 2;
}

/* For a sample on the CPU: whether the thread went back to wait since its last one. */
static bool follows_wait(const struct stalls *stalls, const struct thread_state *thread,
                         const struct thread_sample *sample)
{
    uint64_t accounted = thread->last_time + time_of_weight(stalls, sample->weight);
    uint64_t gap = sample->time > accounted ? sample->time - accounted : 0;
    if (stalls->profile->mode != CAPTURE_MODE_WALL)
        return sample->waits ? sample->waits > 1 : gap > stalls->resolution + stalls->resolution / 2;
    /* Wall mode misses some short waits. Next to a blocking call, that one is the likelier place. */
    bool was_blocked =
        thread->last_blocked && thread->last_time - thread->last_blocked <= 4 * stalls->resolution;
    return sample->waits > 1 && gap > stalls->period / 2 && !was_blocked;
}

/* A sample stands for the time before it,
 * but a stretch's first may also carry weight from before the wait. */
static uint64_t start_before(const struct stalls *stalls, const struct thread_state *thread,
                             const struct thread_sample *sample)
{
    uint64_t lead = time_of_weight(stalls, sample->weight);
    bool is_long_call =
        (sample->flags & (CAPTURE_SAMPLE_IN_KERNEL | CAPTURE_SAMPLE_DERIVED)) == CAPTURE_SAMPLE_IN_KERNEL &&
        lead > KERNEL_CREDIT;
    if (lead > stalls->resolution && !is_long_call && !(sample->flags & CAPTURE_SAMPLE_OFF_CPU))
        lead = stalls->resolution;
    uint64_t earliest = thread->last_time <= sample->time ? thread->last_time : 0;
    return sample->time - earliest > lead ? sample->time - lead : earliest;
}

static void follow_sample(void *context, capture_id id, const struct thread_sample *sample)
{
    struct cutter *cutter = context;
    const struct stalls *stalls = cutter->stalls;
    struct thread_state *thread = &cutter->threads[id];
    bool is_blocked = sample->flags & CAPTURE_SAMPLE_OFF_CPU;
    bool is_idle = is_blocked && is_idle_place(&cutter->idle, id, sample->stack);
    if (is_idle || sample->time < thread->last_time || (!is_blocked && follows_wait(stalls, thread, sample)))
        end_stretch(cutter, id, false);
    if (!thread->is_working)
        thread->start = start_before(stalls, thread, sample);
    if (!thread->has_sample || thread->start < thread->first_time)
        thread->first_time = thread->start;
    thread->is_working = !is_idle;
    if (is_blocked && !is_idle)
        thread->last_blocked = sample->time;
    if (!is_blocked && sample->waits && thread->has_sample)
        thread->waits += sample->waits - 1;
    if (!is_blocked && !sample->waits && stalls->profile->mode != CAPTURE_MODE_WALL)
        stalls->series[id].is_guessed = true;
    thread->has_sample = true;
    thread->last_time = sample->time;
}

/* How many long stretches are followed by a series of short ones. `lengths` are in the order of time. */
static size_t count_recoveries(const length_list *lengths, uint64_t least)
{
    size_t recoveries = 0, since_long = SIZE_MAX / 2;
    for (size_t i = 0; i < lengths->count; i++) {
        since_long = UINT64_C(1000) * lengths->items[i] >= least ? 0 : since_long + 1;
        recoveries += since_long == LEAST_SERIES;
    }
    return recoveries;
}

static void measure_thread(const struct stalls *stalls, struct stall_series *series,
                           struct thread_state *thread, uint64_t least)
{
    size_t recoveries = count_recoveries(&thread->lengths, least);
    series_measure(series, &thread->lengths, least);
    uint64_t life = thread->last_time - thread->first_time;
    /* Where the usual stretch is too short to be sampled, the median of the sampled ones is a stall. */
    if (series->count && thread->waits >= 4 * series->count && 2 * thread->working_time < life &&
        (series->usual >= least || series->count < LEAST_SERIES) && thread->waits >= LEAST_SERIES) {
        series->count = thread->waits + 1;
        series->usual = stalls->resolution;
        series->threshold = least;
    }
    double stalled = 0;
    for (size_t i = 0; i < thread->lengths.count; i++)
        if (UINT64_C(1000) * thread->lengths.items[i] >= series->threshold)
            stalled += 1e3 * thread->lengths.items[i];
    if (stalled > MOST_STALLED * (double)life && recoveries < LEAST_RECOVERIES)
        series->threshold = UINT64_MAX;
}

void find_stretches(struct stalls *stalls, size_t spared)
{
    size_t count = stalls->profile->catalog.threads.count;
    uint64_t least = STALL_FACTOR * stalls->resolution;
    least = least > SHORTEST_STALL ? least : SHORTEST_STALL;
    struct cutter cutter = {.stalls = stalls,
                            .threads = allocate(count, sizeof *cutter.threads),
                            .shortest_kept = spared ? 1 : least};
    idle_places_init(&cutter.idle, stalls->profile);
    each_sample_in_thread_order(stalls->profile, follow_sample, &cutter);
    for (capture_id id = 0; id < count; id++) {
        end_stretch(&cutter, id, true);
        measure_thread(stalls, &stalls->series[id], &cutter.threads[id], least);
        free(cutter.threads[id].lengths.items);
    }
    stalls_settle(stalls, spared);
    for (size_t i = 0; i < stalls->all.count; i++) {
        struct stall *stall = &stalls->all.items[i];
        const struct thread_state *thread = &cutter.threads[stall->thread];
        uint64_t age = stall->start - thread->first_time;
        stall->is_at_edge |= age < START_UP && age <= (thread->last_time - thread->first_time) / 10;
    }
    idle_places_deinit(&cutter.idle);
    free(cutter.threads);
}
