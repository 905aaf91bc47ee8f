#include "cli/report/evidence.h"

#include <math.h>

enum {
    LEAST_SAMPLES = 50
};

bool clearly_above(const struct evidence *evidence, uint64_t weight, double threshold)
{
    const struct profile_totals *totals = &evidence->profile->totals;
    if (totals->independent_samples < LEAST_SAMPLES)
        return false;
    double error = sqrt(threshold * (1 - threshold) / (double)totals->independent_samples);
    return (double)weight / (double)totals->weight > threshold + 2 * error;
}

void add_finding(struct evidence *evidence, const char *kind, uint64_t weight, char *text,
                 const char *command)
{
    json_array_append_new(evidence->findings,
                          json_pack("{s:s, s:o, s:s, s:s}", "kind", kind, "samples", json_count(weight),
                                    "text", text, "command", command));
    free(text);
}
