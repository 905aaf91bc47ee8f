#include "cli/export/firefox_markers.h"

#include "cli/export/json_stream.h"
#include "cli/report/paint.h"
#include "cli/report/rows.h"
#include "cli/report/stall_rows.h"
#include "cli/report/titles.h"

#include <inttypes.h>

struct firefox_marker {
    uint64_t start, length;
    capture_id thread, zone;
    uint32_t cause; /* of a stall: an index in `causes`, plus one */
};

static void add_instance(void *context, const void *record)
{
    struct firefox_markers *markers = context;
    const struct capture_zone_instance *instance = record;
    *ARRAY_PUSH(markers->list) =
        (struct firefox_marker){zone_instance_start(markers->profile, instance), instance->duration,
                                instance->thread, instance->zone, 0};
}

static void add_stalls(struct firefox_markers *markers, struct stalls *stalls)
{
    uint32_t first = (uint32_t)json_array_size(markers->causes) + 1;
    for (size_t i = 0; i < stalls->selected.count; i++) {
        const struct stall *stall = stalls->selected.items[i];
        *ARRAY_PUSH(markers->list) = (struct firefox_marker){stall->start, stall->length, stall->thread,
                                                             stall->zone, first + stall->group};
    }
    json_t *groups = stall_group_rows(stalls);
    json_array_extend(markers->causes, groups);
    json_decref(groups);
    stalls_deinit(stalls);
}

static int compare_markers(const void *left, const void *right)
{
    const struct firefox_marker *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

void firefox_markers_init(struct firefox_markers *markers, struct profile *profile)
{
    *markers = (struct firefox_markers){.profile = profile, .causes = json_array()};
    profile_each_zone_instance(profile, add_instance, markers);
    struct stalls stalls;
    stalls_init_zones(&stalls, profile, false);
    add_stalls(markers, &stalls);
    stalls_init_stretches(&stalls, profile, false);
    add_stalls(markers, &stalls);
    if (markers->list.count)
        qsort(markers->list.items, markers->list.count, sizeof *markers->list.items, compare_markers);
}

void firefox_markers_deinit(struct firefox_markers *markers)
{
    free(markers->list.items);
    json_decref(markers->causes);
}

/* The marker chart has a row for each name. */
static char *marker_name(const struct profile *profile, const struct firefox_marker *marker)
{
    if (!marker->zone)
        return copy_text("Stall");
    char *zone = zone_title(profile, marker->zone);
    char *name = format_text("%s%s", marker->cause ? "Slow " : "", zone);
    free(zone);
    return name;
}

static size_t first_of_thread(const struct firefox_markers *markers, capture_id thread)
{
    size_t low = 0;
    for (size_t high = markers->list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (markers->list.items[middle].thread < thread)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void firefox_markers_write(FILE *out, const struct firefox_markers *markers, capture_id thread,
                           json_t *strings, bool follows_others)
{
    enum {
        PHASE_INTERVAL = 1
    };
    struct key_table names = {0};
    size_t written = follows_others;
    for (size_t i = first_of_thread(markers, thread);
         i < markers->list.count && markers->list.items[i].thread == thread; i++) {
        const struct firefox_marker *marker = &markers->list.items[i];
        uint32_t *name = key_table_at(&names, key_of_pair(marker->zone, marker->cause != 0));
        if (!*name) {
            json_array_append_new(strings, json_taken_string(marker_name(markers->profile, marker)));
            *name = (uint32_t)json_array_size(strings);
        }
        fprintf(out, "%s[%" PRIu32 ",%.3f,%.3f,%d,%d,", json_comma(written++), *name - 1,
                (double)marker->start / 1e6, (double)(marker->start + marker->length) / 1e6, PHASE_INTERVAL,
                PAINT_LABEL);
        if (marker->cause)
            json_stream_value(
                out, json_pack("{ss ss}", "type", "Stall", "cause",
                               row_text(json_array_get(markers->causes, marker->cause - 1), "cause")));
        else
            fputs("{\"type\":\"Zone\"}", out);
        fputc(']', out);
    }
    key_table_deinit(&names);
}

json_t *firefox_marker_schema(void)
{
    return json_pack("[{ss s[ss] s[]} {ss s[sss] ss ss s[{ss ss ss sb}]}]", "name", "Zone", "display",
                     "marker-chart", "marker-table", "data", "name", "Stall", "display", "marker-chart",
                     "marker-table", "timeline-overview", "chartLabel", "{marker.data.cause}", "tableLabel",
                     "{marker.data.cause}", "data", "key", "cause", "label", "Cause", "format", "string",
                     "searchable", true);
}
