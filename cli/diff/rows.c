/* The rows of a comparison, and their order. */
#include <math.h>

#include "cli/diff/comparison.h"

/* An edited function whose total grew by this factor is assumed to be the cause, whichever callee
 * does the work. */
static const double SUSPECT_GROWTH = 1.5;

const char *measure_key(enum measure measure)
{
    static const char *const keys[MEASURE_COUNT] = {"own", "self", "total"};
    return keys[measure];
}

static json_t *change_json(struct change change)
{
    return json_pack("{s:o, s:o, s:f, s:b}", "old", json_count((uint64_t)round(change.before)), "new",
                     json_count((uint64_t)round(change.after)), "change_percent", change.percent, "noise",
                     change.is_noise);
}

static const char *label_of(const struct compared_side *side, uint32_t place)
{
    if (side->places.grouping == GROUP_BY_FUNCTION)
        return side->profile->frames.items[place].label;
    return place ? side->places.list.items[place].name : "[no Lua]";
}

static uint64_t code_hash_of(const struct compared_side *side, uint32_t frame)
{
    return side->profile->catalog.functions.items[side->profile->frames.items[frame].function].code_hash;
}

/* `place` is 0 on the side that lacks it, or on both for what has no Lua. */
struct pairing {
    uint32_t old_place, new_place;
};

static bool is_edited(const struct comparison *comparison, struct pairing pairing)
{
    if (comparison->after.places.grouping != GROUP_BY_FUNCTION || !pairing.old_place || !pairing.new_place)
        return false;
    uint64_t before = code_hash_of(&comparison->before, pairing.old_place);
    uint64_t after = code_hash_of(&comparison->after, pairing.new_place);
    return before && after && before != after;
}

static json_t *new_row(const struct compared_side *side, uint32_t place)
{
    static const char *const keys[] = {
        [GROUP_BY_FILE] = "file", [GROUP_BY_DIRECTORY] = "dir", [GROUP_BY_PACKAGE] = "package"};
    if (side->places.grouping == GROUP_BY_FUNCTION)
        return frame_row(side->profile, place);
    return json_pack("{s:s, s:s?}", "name", label_of(side, place), keys[side->places.grouping],
                     side->places.list.items[place].name);
}

/* The row that the default order puts first: the largest change that a function causes itself. */
struct lead {
    json_t *row;
    double size;
    bool prefers_growth; /* unless the whole has clearly shrunk */
};

static double size_unless_noise(const struct change *change)
{
    return change->is_noise ? 0 : fabs(change->percent);
}

static void consider_as_lead(struct lead *lead, json_t *row, const struct change *changes)
{
    const struct change *own = &changes[MEASURE_OWN], *total = &changes[MEASURE_TOTAL];
    double size = (own->percent > 0) == lead->prefers_growth ? size_unless_noise(own) : 0;
    /* A 25% bonus, because its total and a callee's own weight are often the same samples. */
    if (lead->prefers_growth && row_flag(row, "edited") && total->after >= SUSPECT_GROWTH * total->before)
        size = fmax(size, 1.25 * size_unless_noise(total));
    if (size > lead->size) {
        lead->row = row;
        lead->size = size;
    }
}

/* Sets "rank" and "size", by which rows are sorted:
 * a clear change in `order`, one in the total, and noise. */
static void set_order(json_t *row, const struct change *changes, enum measure order)
{
    const struct change *main_change = &changes[order == MEASURE_OWN ? MEASURE_SELF : order];
    double clear = fmax(size_unless_noise(&changes[order]), size_unless_noise(main_change));
    row_set_count(row, "rank", clear > 0 ? 2 : !changes[MEASURE_TOTAL].is_noise);
    row_set_count(row, "size", (uint64_t)(1e6 * (clear > 0 ? clear : fabs(main_change->percent))));
}

static json_t *place_row(const struct comparison *comparison, struct pairing pairing, enum measure order,
                         struct lead *lead)
{
    const struct compared_side *before = &comparison->before, *after = &comparison->after;
    bool is_old = pairing.old_place || !pairing.new_place, is_new = pairing.new_place || !pairing.old_place;
    json_t *row = is_new ? new_row(after, pairing.new_place) : new_row(before, pairing.old_place);
    json_object_set_new(row, "old_name",
                        is_old ? json_string(label_of(before, pairing.old_place)) : json_null());
    json_object_set_new(row, "edited", json_boolean(is_edited(comparison, pairing)));
    struct change changes[MEASURE_COUNT];
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        changes[measure] = change_between(
            comparison, is_old ? before->amounts[pairing.old_place][measure] : (struct amount){0},
            is_new ? after->amounts[pairing.new_place][measure] : (struct amount){0});
        json_object_set_new(row, measure_key(measure), change_json(changes[measure]));
    }
    set_order(row, changes, order);
    consider_as_lead(lead, row, changes);
    return row;
}

static bool has_weight(const struct compared_side *side, uint32_t place)
{
    return side->amounts[place][MEASURE_TOTAL].mean > 0;
}

/* The number of functions that each stands for, by place. */
static uint32_t *count_members(const struct compared_side *side)
{
    uint32_t *counts = allocate(side->places.list.count, sizeof *counts);
    for (size_t i = 0; i < side->places.list.count; i++)
        counts[side->matched.leaders[i]]++;
    return counts;
}

json_t *comparison_rows(const struct comparison *comparison, enum measure order)
{
    const struct compared_side *before = &comparison->before, *after = &comparison->after;
    uint32_t *old_members = count_members(before), *new_members = count_members(after);
    bool *is_redundant = find_redundant_places(&after->places, after->matched.weights);
    struct change whole = change_between(comparison, before->whole, after->whole);
    struct lead lead = {.prefers_growth = whole.is_noise || whole.percent > 0};
    json_t *rows = json_array();
    for (uint32_t place = 0; place < after->places.list.count; place++) {
        uint32_t partner = after->matched.partners[place];
        if (is_redundant[place] || !(has_weight(after, place) || (!place && has_weight(before, 0))))
            continue;
        json_t *row = place_row(comparison, (struct pairing){partner, place}, order, &lead);
        uint32_t members =
            old_members[partner] > new_members[place] ? old_members[partner] : new_members[place];
        if (members > 1)
            row_set_count(row, "functions", members);
        json_array_append_new(rows, row);
    }
    for (uint32_t place = 1; place < before->places.list.count; place++) {
        if (has_weight(before, place) && !before->matched.partners[place])
            json_array_append_new(rows, place_row(comparison, (struct pairing){place, 0}, order, &lead));
    }
    if (lead.row && order == MEASURE_OWN)
        row_set_count(lead.row, "rank", 3);
    sort_rows(rows, "rank", "size");
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        json_object_del(row, "rank");
        json_object_del(row, "size");
    }
    free(is_redundant);
    free(new_members);
    free(old_members);
    return rows;
}
