/* The page's moments, which are the long stretches and the zones' instances; and the stalls among them. */
#include "cli/report/stall_rows.h"
#include "cli/report/zone_timings.h"
#include "cli/viewer/column.h"
#include "cli/viewer/page_data.h"

enum column_name {
    MOMENT_START,
    MOMENT_LENGTH,
    MOMENT_THREAD,
    MOMENT_ZONE,
    MOMENT_PARENT,
    SAMPLE_STRETCH,
    SAMPLE_INSTANCE,
    STALL_MOMENT,
    STALL_CAUSE,
    STALL_RUNNING,
    STALL_BLOCKED,
    COLUMN_COUNT
};

static const char *const column_names[COLUMN_COUNT] = {
    "momentStart",    "momentLength", "momentThread", "momentZone",   "momentParent", "sampleStretch",
    "sampleInstance", "stallMoment",  "stallCause",   "stallRunning", "stallBlocked",
};

struct moments {
    struct profile *profile;
    struct column of[COLUMN_COUNT];
    struct stalls stretches, slow_instances;
    uint32_t *stretch_numbers;  /* by stall. A moment's number is its index plus one. */
    struct key_table instances; /* their numbers */
};

static uint32_t add_moment(struct moments *moments, uint64_t start, uint64_t length, capture_id thread,
                           capture_id zone)
{
    column_add(&moments->of[MOMENT_START], start / 1000);
    column_add(&moments->of[MOMENT_LENGTH], length / 1000);
    column_add(&moments->of[MOMENT_THREAD], thread);
    column_add(&moments->of[MOMENT_ZONE], zone);
    return (uint32_t)moments->of[MOMENT_START].count;
}

static uint32_t instance_number(const struct moments *moments, capture_id thread, uint64_t instance)
{
    return instance
               ? key_table_get(&moments->instances, zone_instance_key(moments->profile, thread, instance))
               : 0;
}

static void add_instance(void *context, const void *record)
{
    struct moments *moments = context;
    const struct capture_zone_instance *instance = record;
    *key_table_at(&moments->instances,
                  zone_instance_key(moments->profile, instance->thread, instance->instance)) =
        add_moment(moments, zone_instance_start(moments->profile, instance), instance->duration,
                   instance->thread, instance->zone);
}

static void add_parent(void *context, const void *record)
{
    struct moments *moments = context;
    const struct capture_zone_instance *instance = record;
    column_add(&moments->of[MOMENT_PARENT],
               instance_number(moments, instance->thread, instance->parent_instance));
}

static void add_sample(void *context, const struct profile_sample *sample)
{
    struct moments *moments = context;
    const struct stall *stall = stall_of_sample(&moments->stretches, sample);
    column_add(&moments->of[SAMPLE_STRETCH],
               stall ? moments->stretch_numbers[stall - moments->stretches.all.items] : 0);
    column_add(&moments->of[SAMPLE_INSTANCE],
               instance_number(moments, sample->record->thread, sample->record->zone_instance));
}

static void add_stalls(struct moments *moments, const struct stalls *stalls, json_t *causes)
{
    size_t first_cause = json_array_size(causes);
    json_t *groups = stall_group_rows(stalls);
    for (size_t i = 0; i < stalls->groups.count; i++) {
        const struct stall *longest = stalls->groups.items[i].longest;
        json_object_update_new(json_array_get(groups, i),
                               json_pack("{so sb sb}", "zone", json_count(longest->zone), "standsOut",
                                         longest->stands_out, "guessed",
                                         series_of_stall(stalls, longest)->is_guessed));
    }
    json_array_extend(causes, groups);
    json_decref(groups);
    for (size_t i = 0; i < stalls->selected.count; i++) {
        const struct stall *stall = stalls->selected.items[i];
        uint32_t number = stalls->of_zones ? instance_number(moments, stall->thread, stall->instance)
                                           : moments->stretch_numbers[stall - stalls->all.items];
        if (!number)
            continue;
        column_add(&moments->of[STALL_MOMENT], number - 1);
        column_add(&moments->of[STALL_CAUSE], first_cause + stall->group);
        column_add(&moments->of[STALL_RUNNING], stall->weight - stall->blocked_weight);
        column_add(&moments->of[STALL_BLOCKED], stall->blocked_weight);
    }
}

static void add_timings(json_t *zones, const struct moments *moments)
{
    json_t *timings = zone_timings(moments->profile);
    for (size_t id = 0; id < json_array_size(zones); id++) {
        json_t *zone = json_array_get(zones, id);
        uint64_t threshold = moments->slow_instances.series[id].threshold;
        json_object_update(zone, json_array_get(timings, id));
        json_object_set_new(zone, "threshold",
                            threshold && threshold != UINT64_MAX ? json_count(threshold / 1000)
                                                                 : json_null());
    }
    json_decref(timings);
}

void page_add_moments(json_t *page, struct profile *profile)
{
    struct moments moments = {.profile = profile,
                              .of = {[MOMENT_START].differences = true,
                                     [MOMENT_PARENT].differences = true,
                                     [SAMPLE_INSTANCE].differences = true}};
    struct stalls *stretches = &moments.stretches;
    stalls_init_stretches(stretches, profile, true);
    stalls_init_zones(&moments.slow_instances, profile, true);
    moments.stretch_numbers = allocate(stretches->all.count, sizeof *moments.stretch_numbers);
    for (size_t i = 0; i < stretches->selected.count; i++) {
        const struct stall *stall = stretches->selected.items[i];
        moments.stretch_numbers[stall - stretches->all.items] =
            add_moment(&moments, stall->start, stall->length, stall->thread, 0);
        column_add(&moments.of[MOMENT_PARENT], 0);
    }
    profile_each_zone_instance(profile, add_instance, &moments);
    profile_each_zone_instance(profile, add_parent, &moments);
    profile_each_sample(profile, add_sample, &moments);

    json_t *causes = json_array();
    add_stalls(&moments, &moments.slow_instances, causes);
    add_stalls(&moments, stretches, causes);
    json_object_set_new(page, "causes", causes);
    add_timings(json_object_get(page, "zones"), &moments);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        json_object_set_new(json_object_get(page, "columns"), column_names[i], column_finish(&moments.of[i]));
    stalls_deinit(stretches);
    stalls_deinit(&moments.slow_instances);
    key_table_deinit(&moments.instances);
    free(moments.stretch_numbers);
}
