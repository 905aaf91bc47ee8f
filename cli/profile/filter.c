/* The filters on a sample's thread, state, zone and time. */
#include "cli/profile/builder.h"
#include "cli/profile/waits.h"
#include "cli/terminal/progress.h"

#include <stdlib.h>
#include <string.h>

static bool has_text(const text_list *texts, const char *text)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (strcmp(texts->items[i], text) == 0)
            return true;
    }
    return false;
}

static bool has_number(const text_list *texts, uint32_t number)
{
    for (size_t i = 0; i < texts->count; i++) {
        char *end;
        if (strtoull(texts->items[i], &end, 10) == number && !*end)
            return true;
    }
    return false;
}

static bool thread_passes(const struct profile *profile, const struct capture_thread *thread)
{
    const struct selection *selection = &profile->selection;
    if (selection->pids.count &&
        !has_number(&selection->pids, profile->catalog.processes.items[thread->process].pid))
        return false;
    return !selection->threads.count || has_text(&selection->threads, thread->name) ||
           has_number(&selection->threads, thread->tid);
}

static bool time_passes(const struct selection *selection, uint64_t time)
{
    return time >= selection->from && (!selection->to || time < selection->to);
}

static void mark_slow(void *context, const void *record)
{
    struct profile *profile = context;
    const struct capture_zone_instance *instance = record;
    const struct selection *selection = &profile->selection;
    profile->builder->has_timed_zones = true;
    if (instance->duration >= selection->slower_than &&
        (!selection->zones.count ||
         has_text(&selection->zones, profile->catalog.zones.items[instance->zone].name)))
        *key_table_at(&profile->builder->slow_instances,
                      zone_instance_key(profile, instance->thread, instance->instance)) = 1;
}

static bool is_slow(const struct profile *profile, capture_id thread, uint64_t instance)
{
    return instance &&
           key_table_get(&profile->builder->slow_instances, zone_instance_key(profile, thread, instance));
}

static void inherit_slow(void *context, const void *record)
{
    struct profile *profile = context;
    const struct capture_zone_instance *instance = record;
    if (is_slow(profile, instance->thread, instance->parent_instance))
        *key_table_at(&profile->builder->slow_instances,
                      zone_instance_key(profile, instance->thread, instance->instance)) = 1;
}

static void visit_instances(struct profile *profile, capture_visitor *visit, void *context)
{
    for (size_t i = 0; i < profile->files.count; i++)
        capture_file_visit(&profile->files.items[i], CAPTURE_ZONE_INSTANCE,
                           &(uint64_t){profile->builder->first_position}, visit, context);
}

/* An instance inside a slow one counts as slow. Each pass reaches one level deeper, and keeps the memory to
 * the slow instances alone. */
static void find_slow_instances(struct profile *profile)
{
    enum {
        MAX_LEVELS = 64
    };
    const struct key_table *slow = &profile->builder->slow_instances;
    visit_instances(profile, mark_slow, profile);
    for (size_t before = 0, level = 0; slow->count > before && level < MAX_LEVELS; level++) {
        before = slow->count;
        visit_instances(profile, inherit_slow, profile);
    }
}

void filter_prepare(struct profile *profile)
{
    struct profile_builder *builder = profile->builder;
    const struct catalog *catalog = &profile->catalog;
    const text_list *zones = &profile->selection.zones;
    for (size_t id = 0; id < catalog->threads.count; id++)
        *ARRAY_PUSH(builder->thread_passes) = thread_passes(profile, &catalog->threads.items[id]);
    if (profile->selection.no_bystanders && profile->mode == CAPTURE_MODE_WALL)
        leave_out_bystanders(profile);
    *ARRAY_PUSH(builder->zone_passes) = !zones->count;
    for (size_t id = 1; id < catalog->zones.count; id++) {
        const struct capture_zone *zone = &catalog->zones.items[id];
        bool passes = builder->zone_passes.items[zone->parent] || has_text(zones, zone->name);
        *ARRAY_PUSH(builder->zone_passes) = passes;
    }
    if (profile->selection.only_slow)
        find_slow_instances(profile);
    if (profile->selection.no_idle)
        find_idle_stacks(profile);
}

bool filter_passes(const struct profile *profile, const struct capture_sample *sample, uint64_t time)
{
    const struct selection *selection = &profile->selection;
    const struct profile_builder *builder = profile->builder;
    if (selection->no_idle && builder->stack_facts.items[sample->stack].is_idle)
        return false;
    if (sample->flags & CAPTURE_SAMPLE_OFF_CPU ? selection->on_cpu : selection->off_cpu)
        return false;
    /* No stack is taken of a thread that waits for a processor. */
    if (sample->flags & CAPTURE_SAMPLE_DERIVED ? selection->blocked : selection->runnable)
        return false;
    return builder->thread_passes.items[sample->thread] && builder->zone_passes.items[sample->zone] &&
           (!selection->states || (selection->states & 1U << sample->state)) &&
           time_passes(selection, time) &&
           (!selection->only_slow || is_slow(profile, sample->thread, sample->zone_instance));
}

struct instance_visit {
    const struct profile *profile;
    capture_visitor *visit;
    void *context;
};

static void visit_if_selected(void *context, const void *record)
{
    const struct instance_visit *visit = context;
    const struct profile *profile = visit->profile;
    const struct capture_zone_instance *instance = record;
    if (profile->builder->thread_passes.items[instance->thread] &&
        profile->builder->zone_passes.items[instance->zone] &&
        time_passes(&profile->selection, instance->time - profile->start_time) &&
        (!profile->selection.only_slow || is_slow(profile, instance->thread, instance->instance)))
        visit->visit(visit->context, record);
}

void profile_each_zone_instance(struct profile *profile, capture_visitor *visit, void *context)
{
    visit_instances(profile, visit_if_selected, &(struct instance_visit){profile, visit, context});
    progress_end();
}

static void visit_if_on_thread(void *context, const void *record)
{
    const struct instance_visit *visit = context;
    const struct capture_zone_instance *instance = record;
    if (visit->profile->builder->thread_passes.items[instance->thread])
        visit->visit(visit->context, record);
}

void profile_each_thread_instance(struct profile *profile, capture_visitor *visit, void *context)
{
    visit_instances(profile, visit_if_on_thread, &(struct instance_visit){profile, visit, context});
    progress_end();
}
