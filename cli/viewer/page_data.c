#include "cli/viewer/page_data.h"

#include "cli/heap/views.h"
#include "cli/profile/process_bytes.h"
#include "cli/report/titles.h"
#include "cli/report/view.h"

#include <stdlib.h>

static json_t *threads_json(const struct catalog *catalog)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < catalog->threads.count; i++) {
        const struct capture_thread *thread = &catalog->threads.items[i];
        json_array_append_new(threads, json_pack("{sI ss}", "tid", (json_int_t)thread->tid, "name",
                                                 *thread->name ? thread->name : "thread"));
    }
    return threads;
}

static json_t *zones_json(const struct profile *profile)
{
    json_t *zones = json_array();
    for (capture_id zone = 0; zone < profile->catalog.zones.count; zone++)
        json_array_append_new(zones,
                              json_pack("{so sI}", "name", json_taken_string(zone_title(profile, zone)),
                                        "parent", (json_int_t)profile->catalog.zones.items[zone].parent));
    return zones;
}

static json_t *warnings_json(const struct profile *profile)
{
    json_t *warnings = json_array();
    for (size_t i = 0; i < profile->warnings.count; i++)
        json_array_append_new(warnings, json_string(profile->warnings.items[i]));
    return warnings;
}

/* In microseconds. */
static json_t *span_json(const struct profile *profile)
{
    struct time_span span = profile_span(profile);
    return json_pack("[II]", (json_int_t)(span.start / 1000),
                     (json_int_t)((span.start + span.length) / 1000) + 1);
}

json_t *page_data(struct profile *profile)
{
    double period = mode_is_in_bytes(profile->mode) ? 0 : profile_seconds(profile, 1);
    json_t *page = json_pack(
        "{so ss sb sf ss ss ss? so so so so so s{}}", "title", json_taken_string(profile_title(profile)),
        "mode", capture_mode_name(profile->mode), "live", profile->selection.live, "period", period, "unit",
        weight_unit(profile), "sampleCount", format_sample_count(profile).text, "filters",
        profile->selection.words, "unfilteredWeight", json_count(profile->totals.unfiltered_weight), "span",
        span_json(profile), "warnings", warnings_json(profile), "threads", threads_json(&profile->catalog),
        "zones", zones_json(profile), "columns");
    page_add_functions(page, profile);
    struct report report = {.profile = profile};
    json_object_update_new(page, json_pack("{so so so}", "traces", traces_view.compute(&report), "aborts",
                                           aborts_view.compute(&report), "findings",
                                           findings_view.compute(&report)));
    json_object_update_new(
        page, json_pack("{so so}", "coroutineWeight", json_count(profile->totals.coroutines), "waits",
                        profile->totals.coroutines ? waits_view.compute(&report) : json_array()));
    if (profile->mode == CAPTURE_MODE_HEAP)
        json_object_update_new(page, json_pack("{so so}", "holders", holders_view.compute(&report),
                                               "otherBytes", json_count(process_bytes_of(profile).other)));
    page_add_columns(page, profile);
    page_add_moments(page, profile);
    return page;
}
