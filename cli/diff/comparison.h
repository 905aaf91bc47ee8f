/* Two profiles, function against function. */
#pragma once

#include "cli/profile/functions.h"
#include "cli/report/amounts.h"
#include "cli/report/rows.h"

struct compared_side {
    struct profile *profile;
    struct function_weights *weights;
    double scale;       /* from its weights to the comparison's unit */
    uint32_t *partners; /* by frame: the same function's frame on the other side, or 0 */
};

/* The unit is a period of the higher frequency, or a byte. */
struct comparison {
    struct compared_side before, after;
};

/* With `as_shares`, the new profile is scaled to the total of the old one. Neither may be empty. */
void comparison_init(struct comparison *comparison, struct profile *before, struct profile *after,
                     bool as_shares);
void comparison_deinit(struct comparison *comparison);

struct change {
    double before, after; /* in the comparison's unit */
    double percent;       /* the growth, as a part of the whole old profile */
    bool is_noise;
};

struct change change_between(const struct comparison *comparison, uint64_t old_weight, uint64_t new_weight);

/* An amount in the comparison's unit, as time or bytes. */
struct short_text format_compared(const struct comparison *comparison, double amount);

/* Sets both sides' partners. */
void match_functions(struct comparison *comparison);

/* A row for each function: what is not noise first, and the largest change of self weight first. */
json_t *comparison_rows(const struct comparison *comparison);

/* The new profile's flame graph, coloured by growth. */
void write_differential_flame_graph(const struct comparison *comparison, FILE *out);
