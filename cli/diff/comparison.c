#include "cli/diff/comparison.h"

#include <math.h>
#include <stdlib.h>

/* A table compares many functions at once, so two would call some change real in most tables. */
static const double NOISE_DEVIATIONS = 3;

static uint32_t common_frequency(const struct profile *old, const struct profile *new)
{
    return old->frequency_hz > new->frequency_hz ? old->frequency_hz : new->frequency_hz;
}

static struct compared_side side_of(struct profile *profile, uint32_t frequency)
{
    return (struct compared_side){
        .profile = profile,
        .weights = weigh_functions(profile),
        .scale = profile->mode == CAPTURE_MODE_ALLOC ? 1 : (double)frequency / profile->frequency_hz,
        .partners = allocate(profile->frames.count, sizeof(uint32_t)),
    };
}

void comparison_init(struct comparison *comparison, struct profile *old, struct profile *new, bool as_shares)
{
    comparison->old = side_of(old, common_frequency(old, new));
    comparison->new = side_of(new, common_frequency(old, new));
    if (as_shares)
        comparison->new.scale =
            comparison->old.scale *(double)old->totals.weight / (double)new->totals.weight;
    match_functions(comparison);
}

void comparison_deinit(struct comparison *comparison)
{
    free(comparison->old.weights);
    free(comparison->old.partners);
    free(comparison->new.weights);
    free(comparison->new.partners);
}

/* What one stack that was really taken stands for. */
static double mean_sample(const struct compared_side *side)
{
    const struct profile_totals *totals = &side->profile->totals;
    return side->scale * (double)totals->weight /
           (double)(totals->independent_samples ? totals->independent_samples : 1);
}

struct change change_between(const struct comparison *comparison, uint64_t old_weight, uint64_t new_weight)
{
    const struct compared_side *old = &comparison->old;
    const struct compared_side *new = &comparison->new;
    struct change change = {.old = old->scale * (double)old_weight, .new = new->scale *(double)new_weight};
    change.percent = 100 * (change.new - change.old) / (old->scale * (double)old->profile->totals.weight);
    /* If nothing changed, both sides are Poisson counts of one amount, and the finer side knows it better. */
    double old_sample = mean_sample(old);
    double new_sample = mean_sample(new);
    double variance = change.old * new_sample + change.new *old_sample;
    change.is_noise = fabs(change.new - change.old) <= NOISE_DEVIATIONS * sqrt(variance);
    return change;
}

struct short_text format_compared(const struct comparison *comparison, double amount)
{
    const struct profile *old = comparison->old.profile;
    const struct profile *new = comparison->new.profile;
    return format_amount(old->frequency_hz > new->frequency_hz ? old : new, (uint64_t)round(amount));
}

static void set_change(json_t *row, const char *key, struct change change)
{
    json_object_set_new(row, key,
                        json_pack("{s:o, s:o, s:f, s:b}", "old", json_count((uint64_t)round(change.old)),
                                  "new", json_count((uint64_t)round(change.new)), "change_percent",
                                  change.percent, "noise", change.is_noise));
}

static json_t *function_row(const struct comparison *comparison, uint32_t old_frame, uint32_t new_frame)
{
    const struct function_weights *old = &comparison->old.weights[old_frame];
    const struct function_weights *new = &comparison->new.weights[new_frame];
    const struct profile *old_profile = comparison->old.profile;
    json_t *row =
        new_frame ? frame_row(comparison->new.profile, new_frame) : frame_row(old_profile, old_frame);
    json_object_set_new(row, "old_name",
                        old_frame ? json_string(old_profile->frames.items[old_frame].label) : json_null());
    struct change self = change_between(comparison, old->self, new->self);
    struct change total = change_between(comparison, old->total, new->total);
    set_change(row, "self", self);
    set_change(row, "total", total);
    row_set_count(row, "certainty",
                  2U * !self.is_noise + (self.is_noise && !total.is_noise && new->self + old->self));
    row_set_count(row, "size", (uint64_t)fabs(self.new - self.old));
    return row;
}

json_t *comparison_rows(const struct comparison *comparison)
{
    json_t *rows = json_array();
    for (uint32_t frame = 1; frame < comparison->new.profile->frames.count; frame++) {
        if (comparison->new.weights[frame].total)
            json_array_append_new(rows, function_row(comparison, comparison->new.partners[frame], frame));
    }
    for (uint32_t frame = 1; frame < comparison->old.profile->frames.count; frame++) {
        if (comparison->old.weights[frame].total && !comparison->old.partners[frame])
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
