#include "cli/diff/comparison.h"

#include <math.h>
#include <stdlib.h>

/* A table compares many functions at once, so two would call some change real in most tables. */
static const double NOISE_DEVIATIONS = 3;

static uint32_t common_frequency(const struct profile *before, const struct profile *after)
{
    return before->frequency_hz > after->frequency_hz ? before->frequency_hz : after->frequency_hz;
}

static struct compared_side side_of(struct profile *profile, uint32_t frequency)
{
    return (struct compared_side){
        .profile = profile,
        .weights = weigh_functions(profile),
        .scale = mode_is_in_bytes(profile->mode) ? 1 : (double)frequency / profile->frequency_hz,
        .partners = allocate(profile->frames.count, sizeof(uint32_t)),
    };
}

void comparison_init(struct comparison *comparison, struct profile *before, struct profile *after,
                     bool as_shares)
{
    comparison->before = side_of(before, common_frequency(before, after));
    comparison->after = side_of(after, common_frequency(before, after));
    if (as_shares)
        comparison->after.scale =
            comparison->before.scale * (double)before->totals.weight / (double)after->totals.weight;
    match_functions(comparison);
}

void comparison_deinit(struct comparison *comparison)
{
    free(comparison->before.weights);
    free(comparison->before.partners);
    free(comparison->after.weights);
    free(comparison->after.partners);
}

/* What one stack that was really taken stands for. */
static double mean_sample(const struct compared_side *side)
{
    if (side->profile->mode == CAPTURE_MODE_HEAP)
        return 0; /* it is counted, not sampled */
    const struct profile_totals *totals = &side->profile->totals;
    return side->scale * (double)totals->weight /
           (double)(totals->independent_samples ? totals->independent_samples : 1);
}

struct change change_between(const struct comparison *comparison, uint64_t old_weight, uint64_t new_weight)
{
    const struct compared_side *before = &comparison->before;
    const struct compared_side *after = &comparison->after;
    struct change change = {.before = before->scale * (double)old_weight,
                            .after = after->scale * (double)new_weight};
    change.percent =
        100 * (change.after - change.before) / (before->scale * (double)before->profile->totals.weight);
    /* If nothing changed, both sides are Poisson counts of one amount, and the finer side knows it better. */
    double old_sample = mean_sample(before);
    double new_sample = mean_sample(after);
    double variance = change.before * new_sample + change.after * old_sample;
    change.is_noise = fabs(change.after - change.before) <= NOISE_DEVIATIONS * sqrt(variance);
    return change;
}

struct short_text format_compared(const struct comparison *comparison, double amount)
{
    const struct profile *before = comparison->before.profile;
    const struct profile *after = comparison->after.profile;
    return format_amount(before->frequency_hz > after->frequency_hz ? before : after,
                         (uint64_t)round(amount));
}

static void set_change(json_t *row, const char *key, struct change change)
{
    json_object_set_new(row, key,
                        json_pack("{s:o, s:o, s:f, s:b}", "old", json_count((uint64_t)round(change.before)),
                                  "new", json_count((uint64_t)round(change.after)), "change_percent",
                                  change.percent, "noise", change.is_noise));
}

static json_t *function_row(const struct comparison *comparison, uint32_t old_frame, uint32_t new_frame)
{
    const struct function_weights *before = &comparison->before.weights[old_frame];
    const struct function_weights *after = &comparison->after.weights[new_frame];
    const struct profile *old_profile = comparison->before.profile;
    json_t *row =
        new_frame ? frame_row(comparison->after.profile, new_frame) : frame_row(old_profile, old_frame);
    json_object_set_new(row, "old_name",
                        old_frame ? json_string(old_profile->frames.items[old_frame].label) : json_null());
    struct change self = change_between(comparison, before->self, after->self);
    struct change total = change_between(comparison, before->total, after->total);
    set_change(row, "self", self);
    set_change(row, "total", total);
    row_set_count(row, "certainty", self.is_noise ? !total.is_noise : 2);
    row_set_count(row, "size", (uint64_t)fabs(self.after - self.before));
    return row;
}

json_t *comparison_rows(const struct comparison *comparison)
{
    json_t *rows = json_array();
    for (uint32_t frame = 1; frame < comparison->after.profile->frames.count; frame++) {
        if (comparison->after.weights[frame].total)
            json_array_append_new(rows, function_row(comparison, comparison->after.partners[frame], frame));
    }
    for (uint32_t frame = 1; frame < comparison->before.profile->frames.count; frame++) {
        if (comparison->before.weights[frame].total && !comparison->before.partners[frame])
            json_array_append_new(rows, function_row(comparison, frame, 0));
    }
    sort_rows(rows, "certainty", "size");
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        json_object_del(row, "certainty");
        json_object_del(row, "size");
    }
    return rows;
}
