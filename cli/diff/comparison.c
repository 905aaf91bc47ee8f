#include "cli/diff/comparison.h"

#include <math.h>

#include "symbolize/lua/module_path.h"

/* A table compares many functions at once, so a threshold of two deviations would give most
 * tables a false positive. */
static const double NOISE_DEVIATIONS = 3;

struct run_tally {
    struct compared_side *side;
    uint32_t *owners;       /* by node: the place that it is charged to for MEASURE_OWN */
    uint64_t *node_weights; /* of the run at hand */
    uint64_t weight;
    uint32_t file;
    double run_scale;   /* from its weights to the unit, unless... */
    double fixed_total; /* ...each run is scaled to this */
};

/* The innermost function of the user's own code; failing that of a library, and failing that the leaf. */
static uint32_t *find_owners(const struct places *places)
{
    enum standing {
        NOT_LUA,
        LIBRARY,
        USERS
    };
    const struct profile *profile = places->profile;
    uint8_t *standings = allocate(profile->frames.count, sizeof *standings);
    for (size_t i = 1; places->grouping == GROUP_BY_FUNCTION && i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        if (frame->kind == CAPTURE_FUNCTION_LUA)
            standings[i] = is_library_path(frame->file) ? LIBRARY : USERS;
    }
    uint32_t *owners = allocate(profile->nodes.count, sizeof *owners);
    for (size_t i = 1; i < profile->nodes.count; i++) {
        uint32_t own = places->charged[i], outer = owners[profile->nodes.items[i].parent];
        bool is_function = places->grouping == GROUP_BY_FUNCTION;
        owners[i] = is_function && standings[outer] > standings[own] ? outer : own;
    }
    free(standings);
    return owners;
}

/* Welford's method, which loses no precision where the runs nearly agree. */
static void add_run(struct amount *amount, double value, uint32_t run_count)
{
    double distance = value - amount->mean;
    amount->mean += distance / run_count;
    amount->squares += distance * (value - amount->mean);
}

static void finish_run(struct run_tally *tally)
{
    struct compared_side *side = tally->side;
    if (!tally->weight)
        return;
    double scale = tally->fixed_total > 0 ? tally->fixed_total / (double)tally->weight : tally->run_scale;
    struct place_weights *weights = weigh_places(&side->places, tally->node_weights);
    uint64_t *own = allocate(side->places.list.count, sizeof *own);
    for (size_t node = 1; node < side->profile->nodes.count; node++) {
        own[tally->owners[node]] += tally->node_weights[node];
        tally->node_weights[node] = 0;
    }
    add_run(&side->whole, scale * (double)tally->weight, ++side->run_count);
    for (size_t i = 0; i < side->places.list.count; i++) {
        uint64_t values[MEASURE_COUNT] = {side->places.grouping == GROUP_BY_FUNCTION ? own[i]
                                                                                     : weights[i].subtree,
                                          weights[i].subtree, weights[i].total};
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            add_run(&side->amounts[i][measure], scale * (double)values[measure], side->run_count);
    }
    tally->weight = 0;
    free(own);
    free(weights);
}

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct run_tally *tally = context;
    if (sample->file != tally->file)
        finish_run(tally);
    tally->file = sample->file;
    tally->node_weights[sample->node] += sample->weight;
    tally->weight += sample->weight;
}

static void weigh_runs(struct compared_side *side, uint32_t frequency, double fixed_total)
{
    struct profile *profile = side->profile;
    places_merge(&side->places, side->matched.leaders);
    struct run_tally tally = {
        .side = side,
        .owners = find_owners(&side->places),
        .node_weights = allocate(profile->nodes.count, sizeof(uint64_t)),
        .run_scale = mode_is_in_bytes(profile->mode) ? 1 : (double)frequency / profile->frequency_hz,
        .fixed_total = fixed_total};
    profile_each_sample(profile, count_sample, &tally);
    finish_run(&tally);
    side->scale = side->whole.mean / (double)profile->totals.weight;
    free(tally.node_weights);
    free(tally.owners);
}

static void side_init(struct compared_side *side, struct profile *profile, enum grouping grouping)
{
    *side = (struct compared_side){.profile = profile};
    places_init(&side->places, profile, grouping);
    size_t count = side->places.list.count;
    side->matched =
        (struct matched_side){&side->places, weigh_all_places(&side->places),
                              allocate(count, sizeof(uint32_t)), allocate(count, sizeof(uint32_t))};
    side->amounts = allocate(count, sizeof *side->amounts);
}

static void side_deinit(struct compared_side *side)
{
    places_deinit(&side->places);
    free((void *)side->matched.weights);
    free(side->matched.partners);
    free(side->matched.leaders);
    free(side->amounts);
}

void comparison_init(struct comparison *comparison, struct profile *before, struct profile *after,
                     enum grouping grouping, bool as_shares)
{
    uint32_t frequency =
        before->frequency_hz > after->frequency_hz ? before->frequency_hz : after->frequency_hz;
    side_init(&comparison->before, before, grouping);
    side_init(&comparison->after, after, grouping);
    match_places(&comparison->before.matched, &comparison->after.matched);
    weigh_runs(&comparison->before, frequency, 0);
    double old_total = comparison->before.whole.mean;
    if (as_shares && comparison->before.run_count > 1) {
        struct compared_side *side = &comparison->before;
        side->run_count = 0;
        side->whole = (struct amount){0};
        memset(side->amounts, 0, side->places.list.count * sizeof *side->amounts);
        weigh_runs(side, frequency, old_total);
    }
    weigh_runs(&comparison->after, frequency, as_shares ? old_total : 0);
}

void comparison_deinit(struct comparison *comparison)
{
    side_deinit(&comparison->before);
    side_deinit(&comparison->after);
}

/* What one stack that was really taken adds to a side's mean. */
static double mean_sample(const struct compared_side *side)
{
    if (side->profile->mode == CAPTURE_MODE_HEAP)
        return 0; /* it is counted, not sampled */
    const struct profile_totals *totals = &side->profile->totals;
    if (side->profile->mode == CAPTURE_MODE_HEAP)
        return 0; /* it is counted, not sampled */
    return side->whole.mean / (double)(totals->independent_samples ? totals->independent_samples : 1);
}

/* The value of Student's t for p = 0.0001. A gate tests about a hundred measures that are large enough to
 * fail it, and should fail by chance at most once in a hundred runs. With fewer than four runs a side, the
 * true values are so large that no change would count, so they are capped at 10. */
static double deviations_for(uint32_t degrees_of_freedom)
{
    static const double few[] = {10, 10, 10, 10, 9.68, 8.02, 7.06, 6.44, 6.01, 5.69};
    if (degrees_of_freedom <= COUNT_OF(few))
        return few[degrees_of_freedom - 1];
    return 3.719 + 13.8 / degrees_of_freedom + 58.0 / degrees_of_freedom / degrees_of_freedom;
}

/* Runs differ by more than sampling explains:
 * the machine's speed varies, and so does what the JIT compiles. */
static double noise_between_runs(const struct comparison *comparison, struct amount before,
                                 struct amount after)
{
    uint32_t old_count = comparison->before.run_count, new_count = comparison->after.run_count;
    uint32_t degrees = old_count + new_count - 2;
    if (!degrees)
        return 0;
    double variance = (before.squares + after.squares) / degrees;
    return deviations_for(degrees) * sqrt(variance / old_count + variance / new_count);
}

struct change change_between(const struct comparison *comparison, struct amount before, struct amount after)
{
    double growth = after.mean - before.mean;
    /* If nothing changed, both sides are Poisson counts with the same mean, and the more finely sampled side
     * estimates it better. */
    double variance =
        before.mean * mean_sample(&comparison->after) + after.mean * mean_sample(&comparison->before);
    double noise = fmax(NOISE_DEVIATIONS * sqrt(variance), noise_between_runs(comparison, before, after));
    return (struct change){before.mean, after.mean, 100 * growth / comparison->before.whole.mean,
                           fabs(growth) <= noise};
}

struct short_text format_compared(const struct comparison *comparison, double amount)
{
    const struct profile *before = comparison->before.profile;
    const struct profile *after = comparison->after.profile;
    return format_amount(before->frequency_hz > after->frequency_hz ? before : after,
                         (uint64_t)round(amount));
}
