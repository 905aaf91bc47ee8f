#include "cli/report/zone_timings.h"

typedef ARRAY(uint64_t) duration_list;

static void note_instance(void *context, const void *record)
{
    duration_list *zones = context;
    const struct capture_zone_instance *instance = record;
    *ARRAY_PUSH(zones[instance->zone]) = instance->duration;
}

static int compare_durations(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

/* By the nearest rank, so that it is a duration that occurred. */
static json_t *percentile(const duration_list *durations, size_t percent)
{
    if (!durations->count)
        return json_null();
    size_t rank = (durations->count * percent + 99) / 100;
    return json_real((double)durations->items[rank - 1] / 1e6);
}

json_t *zone_timings(struct profile *profile)
{
    size_t count = profile->catalog.zones.count;
    duration_list *zones = allocate(count, sizeof *zones);
    profile_each_zone_instance(profile, note_instance, zones);
    json_t *timings = json_array();
    for (duration_list *zone = zones; zone < zones + count; zone++) {
        if (zone->count)
            qsort(zone->items, zone->count, sizeof *zone->items, compare_durations);
        json_array_append_new(timings, json_pack("{so so so so}", "count",
                                                 zone->count ? json_count(zone->count) : json_null(),
                                                 "median_ms", percentile(zone, 50), "p99_ms",
                                                 percentile(zone, 99), "max_ms", percentile(zone, 100)));
        free(zone->items);
    }
    free(zones);
    return timings;
}
