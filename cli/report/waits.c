/* report --waits: the places where coroutines wait, and for how long at a time. */
#include "cli/profile/waits.h"
#include "cli/report/view.h"

#include <math.h>

struct length {
    uint64_t duration, uncertainty, total;
    uint32_t count;
};

/* The waits of a place that end, or those that are idle. */
struct wait_kind {
    double total, twins_total;
    ARRAY(struct length) lengths;
    struct key_table index;
};

struct place {
    capture_id stack, call; /* one of its stacks, and the part of that which ends at the place */
    uint64_t weight;
    struct wait_kind kinds[2];
};

struct places {
    const struct catalog *catalog;
    ARRAY(struct place) list;
    struct key_table by_calls, by_stack;
};

/* Stacks share a place if they are alike from it inward. */
static struct place *place_of(struct places *places, capture_id stack)
{
    const struct catalog *catalog = places->catalog;
    uint32_t known = key_table_get(&places->by_stack, stack);
    if (known)
        return &places->list.items[known - 1];
    capture_id call = wait_place_of(catalog, stack);
    uint64_t key = 0;
    for (capture_id at = stack; at && at >= call; at = catalog->stacks.items[at].caller) {
        const struct capture_location *location =
            &catalog->locations.items[catalog->stacks.items[at].location];
        key = KEY_OF_NUMBERS(key, location->function, location->line);
    }
    struct place *place = KEYED_ITEM(&places->by_calls, places->list, key);
    place->stack = stack;
    place->call = call;
    *key_table_at(&places->by_stack, stack) = (uint32_t)(place - places->list.items) + 1;
    return place;
}

static void count_sample(void *places, const struct profile_sample *sample)
{
    if (sample->record->flags & CAPTURE_SAMPLE_COROUTINE)
        place_of(places, sample->record->stack)->weight += sample->weight;
}

/* Lengths within 2% of each other share an entry, which bounds the memory. */
static void count_wait(void *places, const void *record)
{
    const struct capture_wait *wait = record;
    struct wait_kind *kind = &place_of(places, wait->stack)->kinds[!!(wait->flags & CAPTURE_WAIT_IDLE)];
    uint32_t step = (uint32_t)(50 * log1p((double)(wait->duration ? wait->duration : wait->uncertainty)));
    struct length *length = KEYED_ITEM(&kind->index, kind->lengths, key_of_pair(step, !wait->duration));
    if (wait->duration >= length->duration) {
        length->duration = wait->duration;
        length->uncertainty = wait->uncertainty;
    }
    length->total += wait->total;
    length->count += wait->count;
    kind->total += (double)wait->total;
    kind->twins_total += wait->flags & CAPTURE_WAIT_TWIN ? (double)wait->total : 0;
}

static int compare_lengths(const void *left, const void *right)
{
    const struct length *a = left, *b = right;
    if (a->duration != b->duration)
        return a->duration < b->duration ? 1 : -1;
    return (a->uncertainty < b->uncertainty) - (a->uncertainty > b->uncertainty);
}

/* A wait that was seen once has no length, only a bound. */
static void set_length(json_t *row, const char *key, const char *bound_key, const struct length *length)
{
    json_object_set_new(row, key,
                        length && length->duration ? json_real((double)length->duration / 1e6) : json_null());
    json_object_set_new(row, bound_key,
                        length && !length->duration ? json_real((double)length->uncertainty / 1e6)
                                                    : json_null());
}

static void set_lengths(json_t *row, struct wait_kind *kind)
{
    const struct length *longest = kind->lengths.items, *typical = NULL;
    if (longest)
        qsort(kind->lengths.items, kind->lengths.count, sizeof *longest, compare_lengths);
    uint64_t seen = 0, long_waits = 0;
    double total = 0;
    for (size_t i = 0; longest && i < kind->lengths.count; i++) {
        const struct length *length = &kind->lengths.items[i];
        seen += length->count;
        long_waits += length->duration > longest->duration / 2 ? length->count : 0;
        total += (double)length->total;
        if (!typical && total >= kind->total / 2)
            typical = length;
    }
    row_set_count(row, "waits_seen", seen);
    set_length(row, "typical_ms", "typical_under_ms", typical);
    set_length(row, "longest_ms", "longest_under_ms", longest);
    if (row_real(row, "longest_ms") > 0 && row_real(row, "typical_under_ms") > row_real(row, "longest_ms"))
        json_object_set(row, "typical_under_ms", json_object_get(row, "longest_ms"));
    row_set_count(row, "long_waits", long_waits);
    json_object_set_new(row, "may_be_shorter", json_boolean(kind->twins_total > kind->total / 10));
}

static json_t *place_row(const struct profile *profile, const struct place *place, uint64_t weight)
{
    const struct catalog *catalog = &profile->catalog;
    double seconds = profile_seconds(profile, weight), span = (double)profile_span(profile).length / 1e9;
    json_t *row = json_object(), *callees = json_array();
    row_set_location(row, profile, catalog->stacks.items[place->call].location);
    for (capture_id at = place->stack; at > place->call; at = catalog->stacks.items[at].caller) {
        capture_id function = catalog->locations.items[catalog->stacks.items[at].location].function;
        json_array_insert_new(callees, 0,
                              json_string(profile->frames.items[profile_frame_of(profile, function)].label));
    }
    json_object_set_new(row, "waits_in", callees);
    row_set_count(row, "samples", weight);
    json_object_set_new(row, "seconds", json_real(seconds));
    json_object_set_new(row, "mean_waiting", json_real(span > 0 ? seconds / span : 0));
    return row;
}

static json_t *compute(const struct report *report)
{
    struct places places = {.catalog = &report->profile->catalog};
    profile_each_sample(report->profile, count_sample, &places);
    profile_each_wait(report->profile, count_wait, &places);
    json_t *rows[2] = {json_array(), json_array()};
    for (struct place *place = places.list.items; place && place < places.list.items + places.list.count;
         place++) {
        double total = place->kinds[0].total + place->kinds[1].total;
        uint64_t idle =
            total > 0 ? (uint64_t)llround((double)place->weight * (place->kinds[1].total / total)) : 0;
        for (int is_idle = 0; is_idle < 2; is_idle++) {
            uint64_t weight = is_idle ? idle : place->weight - idle;
            if (weight) {
                json_t *row = place_row(report->profile, place, weight);
                json_object_set_new(row, "idle", json_boolean(is_idle));
                set_lengths(row, &place->kinds[is_idle]);
                json_array_append_new(rows[is_idle], row);
            }
            free(place->kinds[is_idle].lengths.items);
            key_table_deinit(&place->kinds[is_idle].index);
        }
    }
    sort_rows(rows[0], "samples", NULL);
    sort_rows(rows[1], "samples", NULL);
    json_array_extend(rows[0], rows[1]);
    json_decref(rows[1]);
    free(places.list.items);
    key_table_deinit(&places.by_calls);
    key_table_deinit(&places.by_stack);
    return rows[0];
}

static void length_cell(struct table *table, const json_t *row, const char *key, const char *bound_key)
{
    if (row_real(row, key) > 0)
        table_cell(table, STYLE_PLAIN, "%s%s", row_flag(row, "may_be_shorter") ? "<= " : "",
                   format_seconds(row_real(row, key) / 1e3).text);
    else if (row_real(row, bound_key) > 0)
        table_cell(table, STYLE_DIM, "< %s", format_seconds(row_real(row, bound_key) / 1e3).text);
    else
        table_text(table, "");
}

static void add_row(struct table *table, const json_t *row)
{
    double mean = row_real(row, "mean_waiting");
    if (mean >= 100)
        table_text(table, format_count((uint64_t)llround(mean)).text);
    else
        table_cell(table, STYLE_PLAIN, "%.*f", mean < 10 ? 2 : 1, mean);
    table_text(table, format_seconds(row_real(row, "seconds")).text);
    if (!row_flag(row, "idle")) {
        length_cell(table, row, "typical_ms", "typical_under_ms");
        length_cell(table, row, "longest_ms", "longest_under_ms");
        table_text(table,
                   row_count(row, "long_waits") ? format_count(row_count(row, "long_waits")).text : "");
    }
    const char *function = row_text(row, "function");
    const char *callee = json_string_value(json_array_get(json_object_get(row, "waits_in"), 0));
    if (*row_text(row, "file"))
        table_cell(table, STYLE_PLAIN, "%s:%llu in %.*s", row_text(row, "file"),
                   (unsigned long long)row_count(row, "line"), name_length(function), function);
    else
        table_text(table, function);
    table_cell(table, STYLE_PLAIN, "%.*s", callee ? name_length(callee) : 0, callee ? callee : "");
}

/* Returns how many lines it took. */
static size_t print_kind(const struct report *report, const json_t *rows, bool is_idle, size_t limit)
{
    struct table table = {0};
    size_t count = 0, i;
    const json_t *row;
    json_array_foreach (rows, i, row) {
        if (row_flag(row, "idle") != is_idle || (++count > limit && limit))
            continue;
        if (count == 1)
            table_columns(&table, is_idle ? ">Waiting|>Time|Place|Waits in"
                                          : ">Waiting|>Time|>Typical|>Longest|>Long|Place|Waits in");
        add_row(&table, row);
    }
    if (!count)
        return 0;
    screen_paragraph(report->screen, STYLE_BOLD, 0,
                     is_idle ? "Coroutines that waited all along (--no-idle leaves them out)"
                             : "Coroutines' waits that end");
    table_finish(&table, report->screen);
    bool is_cut = limit && count > limit;
    if (is_cut)
        screen_paragraph(report->screen, STYLE_DIM, 0, "... and %s more", format_count(count - limit).text);
    fputc('\n', report->screen->out);
    return 3 + (is_cut ? limit + 1 : count);
}

size_t print_main_waits(const struct report *report)
{
    enum {
        MOST_ENDING = 6,
        MOST_IDLE = 2
    };
    json_t *rows = compute(report);
    size_t lines = print_kind(report, rows, false, MOST_ENDING);
    lines += print_kind(report, rows, true, MOST_IDLE);
    json_decref(rows);
    return lines;
}

static void print(const struct report *report, const json_t *rows)
{
    print_kind(report, rows, false, report->limit);
    print_kind(report, rows, true, report->limit);
    if (json_array_size(rows))
        screen_paragraph(
            report->screen, STYLE_DIM, 0,
            "Waiting is the mean number of coroutines there. Half of the time went to waits as long as "
            "Typical or longer. Long counts the waits seen that were over half the longest. \"<\" marks "
            "waits too short to measure, and \"<=\" those that are so alike that several may pass for one.");
    else
        screen_paragraph(
            report->screen, STYLE_PLAIN, 0,
            "No coroutine was seen waiting. To see them, use 'ljprof record --mode wall --coroutines'.");
}

const struct report_view waits_view = {compute, print};
