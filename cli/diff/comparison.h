/* Compares two sides, each of one or more runs, place by place. */
#pragma once

#include "cli/diff/matching.h"
#include "cli/report/amounts.h"
#include "cli/report/rows.h"

/* Over the runs of a side, in the comparison's unit. */
struct amount {
    double mean;
    double squares; /* the sum of the squared distances from the mean */
};

enum measure {
    /* A function's self weight, plus the libraries, builtins and C code that it calls. For other places
     * it equals self. */
    MEASURE_OWN,
    MEASURE_SELF, /* of a directory, with those below it */
    MEASURE_TOTAL,
    MEASURE_COUNT
};

struct compared_side {
    struct profile *profile; /* each of its files is a run */
    struct places places;
    struct matched_side matched;
    double scale;       /* from the profile's weights to the mean of a run, in the comparison's unit */
    uint32_t run_count; /* of those with samples */
    struct amount whole;
    struct amount (*amounts)[MEASURE_COUNT]; /* by place */
};

/* The unit is a period of the higher frequency, or a byte. */
struct comparison {
    struct compared_side before, after;
};

/* With `as_shares`, every run is scaled to the mean total of the old ones. Neither profile may be empty. */
void comparison_init(struct comparison *comparison, struct profile *before, struct profile *after,
                     enum grouping grouping, bool as_shares);
void comparison_deinit(struct comparison *comparison);

struct change {
    double before, after; /* in the comparison's unit */
    double percent;       /* the growth, as a part of the whole old profile */
    bool is_noise;
};

struct change change_between(const struct comparison *comparison, struct amount before, struct amount after);

/* An amount in the comparison's unit, as time or bytes. */
struct short_text format_compared(const struct comparison *comparison, double amount);

/* "own", "self" or "total". */
const char *measure_key(enum measure measure);

/* A row for each place: what is not noise first, and the largest change of `order` first. By MEASURE_OWN, the
 * function that is likeliest to be the cause leads. */
json_t *comparison_rows(const struct comparison *comparison, enum measure order);

/* The new profile's flame graph, coloured by growth. For a comparison by function. */
void write_differential_flame_graph(const struct comparison *comparison, FILE *out);
