#include "cli/stalls/steps.h"

enum {
    MOST_STALLS = 100000
};

bool profile_has_stalls(const struct profile *profile)
{
    return profile->mode == CAPTURE_MODE_CPU || profile->mode == CAPTURE_MODE_WALL;
}

bool sample_shows_thread(const struct capture_sample *sample)
{
    if (sample->flags & CAPTURE_SAMPLE_COROUTINE)
        return false;
    return !(sample->flags & CAPTURE_SAMPLE_OFF_CPU) || !(sample->flags & CAPTURE_SAMPLE_DERIVED);
}

bool can_be_in_stall(const struct stalls *stalls, const struct capture_sample *sample)
{
    return sample_shows_thread(sample) || (stalls->of_zones && (sample->flags & CAPTURE_SAMPLE_COROUTINE));
}

static int compare_lengths(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

void series_measure(struct stall_series *series, length_list *lengths, uint64_t least)
{
    series->count = lengths->count;
    series->threshold = UINT64_MAX;
    if (!lengths->count)
        return;
    qsort(lengths->items, lengths->count, sizeof *lengths->items, compare_lengths);
    series->usual = UINT64_C(1000) * lengths->items[(lengths->count - 1) / 2];
    if (series->count >= LEAST_SERIES)
        series->threshold = STALL_FACTOR * series->usual > least ? STALL_FACTOR * series->usual : least;
}

static int compare_by_place(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_by_length(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    return a->length != b->length ? (a->length < b->length) - (a->length > b->length)
                                  : compare_by_place(left, right);
}

void stalls_add(struct stalls *stalls, struct stall stall)
{
    *ARRAY_PUSH(stalls->all) = stall;
    if (stalls->all.count == 2 * (size_t)MOST_STALLS) {
        qsort(stalls->all.items, stalls->all.count, sizeof stall, compare_by_length);
        stalls->all.count = MOST_STALLS;
    }
}

static bool is_in_range(const struct selection *selection, const struct stall *stall)
{
    return stall->start + stall->length >= selection->from &&
           (!selection->to || stall->start < selection->to);
}

void stalls_settle(struct stalls *stalls, size_t spared)
{
    if (!stalls->all.count)
        return;
    qsort(stalls->all.items, stalls->all.count, sizeof(struct stall), compare_by_length);
    size_t kept = 0, in_range = 0;
    for (size_t i = 0; i < stalls->all.count; i++) {
        struct stall stall = stalls->all.items[i];
        stall.stands_out = stall.length >= series_of_stall(stalls, &stall)->threshold;
        bool is_spared = is_in_range(&stalls->profile->selection, &stall) && in_range++ < spared;
        if (stall.stands_out || is_spared)
            stalls->all.items[kept++] = stall;
    }
    stalls->all.count = kept;
    qsort(stalls->all.items, kept, sizeof(struct stall), compare_by_place);
}

/* The POSIX timer delivers fewer samples than were asked for. */
static uint64_t resolution_of(const struct profile *profile)
{
    uint32_t slowest = profile->frequency_hz;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_header *header = &profile->files.items[i].header;
        uint32_t reached = header->true_frequency_hz ? header->true_frequency_hz : header->frequency_hz;
        slowest = reached && reached < slowest ? reached : slowest;
    }
    return SECOND / slowest;
}

static void init(struct stalls *stalls, struct profile *profile, bool of_zones, bool and_longest)
{
    size_t series = of_zones ? profile->catalog.zones.count : profile->catalog.threads.count;
    *stalls = (struct stalls){
        .profile = profile, .of_zones = of_zones, .series = allocate(series, sizeof *stalls->series)};
    if (!profile_has_stalls(profile) || !profile->frequency_hz || profile->frequency_hz > SECOND)
        return;
    stalls->period = SECOND / profile->frequency_hz;
    stalls->resolution = resolution_of(profile);
    (of_zones ? find_slow_instances : find_stretches)(stalls, and_longest ? LONGEST_LISTED : 0);
    if (stalls->all.count)
        find_causes(stalls);
}

void stalls_init_stretches(struct stalls *stalls, struct profile *profile, bool and_longest)
{
    init(stalls, profile, false, and_longest);
}

void stalls_init_zones(struct stalls *stalls, struct profile *profile, bool and_longest)
{
    init(stalls, profile, true, and_longest);
}

void stalls_deinit(struct stalls *stalls)
{
    free(stalls->series);
    free(stalls->all.items);
    free(stalls->selected.items);
    free(stalls->groups.items);
    key_table_deinit(&stalls->by_instance);
    frame_paths_deinit(&stalls->paths);
}

static struct stall *stretch_at(const struct stalls *stalls, capture_id thread, uint64_t time)
{
    /* The last one that starts before that time. */
    const struct stall wanted = {.thread = thread, .start = time};
    size_t low = 0;
    for (size_t high = stalls->all.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_by_place(&stalls->all.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct stall *stall = low ? &stalls->all.items[low - 1] : NULL;
    return stall && stall->thread == thread && time <= stall->start + stall->length ? stall : NULL;
}

struct stall *stall_of_sample(const struct stalls *stalls, const struct profile_sample *sample)
{
    const struct capture_sample *record = sample->record;
    if (!can_be_in_stall(stalls, record))
        return NULL;
    if (!stalls->of_zones)
        return stretch_at(stalls, record->thread, sample->time);
    uint32_t number = key_table_get(
        &stalls->by_instance, zone_instance_key(stalls->profile, record->thread, record->zone_instance));
    return number ? &stalls->all.items[number - 1] : NULL;
}
