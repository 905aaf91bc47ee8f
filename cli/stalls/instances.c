/* The slow instances of zones. */
#include "cli/stalls/steps.h"

/* Less than this is jitter, and has too few samples to name a cause. */
#define SHORTEST_SLOW_INSTANCE (2 * MILLISECOND)

struct zone_state {
    length_list lengths;
    bool is_chosen;
    uint32_t levels_inside; /* below a chosen zone */
    uint64_t shortest_kept;
};

struct search {
    struct stalls *stalls;
    struct zone_state *zones;
};

static void note_length(void *context, const void *record)
{
    const struct search *search = context;
    const struct capture_zone_instance *instance = record;
    length_list_add(&search->zones[instance->zone].lengths, instance->duration);
}

static bool is_wanted(const struct profile *profile, capture_id zone, const struct stall_series *series)
{
    const text_list *names = &profile->selection.zones;
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], profile->catalog.zones.items[zone].name) == 0)
            return true;
    return !names->count && series->count >= LEAST_SERIES;
}

/* No chosen zone is inside another, so a sample is part of one stall at most. Returns how deep timed zones
 * go below the chosen ones. */
static uint32_t choose_zones(const struct search *search, size_t spared)
{
    const struct profile *profile = search->stalls->profile;
    uint32_t deepest = 0;
    for (capture_id id = 1; id < profile->catalog.zones.count; id++) {
        struct zone_state *zone = &search->zones[id];
        const struct zone_state *parent = &search->zones[profile->catalog.zones.items[id].parent];
        struct stall_series *series = &search->stalls->series[id];
        series_measure(series, &zone->lengths, SHORTEST_SLOW_INSTANCE);
        if (parent->is_chosen || parent->levels_inside)
            zone->levels_inside = parent->levels_inside + 1;
        else
            zone->is_chosen = is_wanted(profile, id, series);
        if (series->count && zone->levels_inside > deepest)
            deepest = zone->levels_inside;
        zone->shortest_kept = spared ? 0 : series->threshold;
        bool has_range = profile->selection.from || profile->selection.to;
        if (spared && series->count > spared && !has_range) {
            uint64_t last_spared = UINT64_C(1000) * zone->lengths.items[series->count - spared];
            zone->shortest_kept = last_spared < series->threshold ? last_spared : series->threshold;
        }
        free(zone->lengths.items);
    }
    return deepest;
}

static void keep_if_slow(void *context, const void *record)
{
    const struct search *search = context;
    const struct capture_zone_instance *instance = record;
    const struct zone_state *zone = &search->zones[instance->zone];
    if (zone->is_chosen && instance->duration >= zone->shortest_kept)
        stalls_add(search->stalls,
                   (struct stall){.start = zone_instance_start(search->stalls->profile, instance),
                                  .length = instance->duration,
                                  .thread = instance->thread,
                                  .zone = instance->zone,
                                  .instance = instance->instance});
}

/* A sample names only the innermost instance that it is in. */
static void adopt_inner(void *context, const void *record)
{
    struct stalls *stalls = context;
    const struct capture_zone_instance *instance = record;
    uint32_t number = key_table_get(&stalls->by_instance, zone_instance_key(stalls->profile, instance->thread,
                                                                            instance->parent_instance));
    if (number)
        *key_table_at(&stalls->by_instance,
                      zone_instance_key(stalls->profile, instance->thread, instance->instance)) = number;
}

void find_slow_instances(struct stalls *stalls, size_t spared)
{
    struct profile *profile = stalls->profile;
    if (profile->catalog.zones.count < 2)
        return;
    struct search search = {stalls, allocate(profile->catalog.zones.count, sizeof *search.zones)};
    profile_each_thread_instance(profile, note_length, &search);
    free(search.zones[0].lengths.items);
    uint32_t levels = choose_zones(&search, spared);
    profile_each_thread_instance(profile, keep_if_slow, &search);
    stalls_settle(stalls, spared);
    for (size_t i = 0; i < stalls->all.count; i++) {
        const struct stall *stall = &stalls->all.items[i];
        if (stall->instance)
            *key_table_at(&stalls->by_instance, zone_instance_key(profile, stall->thread, stall->instance)) =
                (uint32_t)i + 1;
    }
    /* An instance is written when it ends, before the one around it.
     * So each pass reaches one level deeper. */
    for (size_t before = 0; levels-- && stalls->by_instance.count > before;) {
        before = stalls->by_instance.count;
        profile_each_thread_instance(profile, adopt_inner, stalls);
    }
    free(search.zones);
}
